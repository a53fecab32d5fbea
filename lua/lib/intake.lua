-- The frame of a script that adds jobs. Its arguments are their number; the jobs as wire.AppendJobs has them, with the
-- names that jobs.create knows; and now and then the key and the defaults for contracts.record.
--
-- The reply is the counter value of the first job; (position, outcome, id, detail) for every job that was not simply
-- added under its own or the next id; and if a contract was recorded, 0 and all that are in use.
local call = require('call')
local intake = {}

intake.count = call.args(1) + 0
local jobsAt, restAt = call.span(0), nil

-- Calls visit(position, job) for each job, with the same table every time. A run is visited once, with its size and
-- the place in ARGV of its data.
function intake.each(visit)
  local argv, at, position, job = ARGV, jobsAt, 1, { name = '', opts = '', data = '', id = false }
  while position <= intake.count do
    local field, value = argv[at], argv[at + 1]
    at = at + 2
    if field == 'data' or field == 'run' then
      local size = field == 'run' and value + 0
      job.data = value
      visit(position, job, size, at)
      at, position = at + (size or 0), position + (size or 1)
    else
      -- The empty text stands for none, except where every job has a value.
      job[field] = (value ~= '' or field == 'name' or field == 'opts') and value
    end
  end
  restAt = at
end

-- call.once, for an add(q, reply) that goes through the jobs.
function intake.once(add)
  return call.once(function(q)
    local reply = { '0' }
    add(q, reply)
    if ARGV[restAt] then
      reply[#reply + 1] = '0'
      call.append(reply, require('contracts').record(ARGV[restAt], ARGV[restAt + 1]))
    end
    return reply
  end, true)
end

return intake
