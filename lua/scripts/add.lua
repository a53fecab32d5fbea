-- Adds a batch of jobs, or with tree, the nodes of a flow, all or nothing.
--
-- Replies with the counter value of the first job, the number of recorded contracts and those, then (position,
-- outcome, id, detail) for every job that was not simply added under its own or the next id.
local call = require('call')
local intake = require('intake')
local jobs = require('jobs')

local count, tree, contractsKey, defaults = call.args(4)
count = count + 0

local function addBatch(q, reply)
  local first
  intake.each(count, function(position, job, size, dataAt)
    local id, counter, outcome, detail
    if job.id or job.deid or job.parentKey or job.once then
      id, counter, outcome, detail = require('admission').add(q, count - position + 1, job)
    else
      -- Nothing can stand in this job's way.
      counter = jobs.nextId(q, count - position + 1, size)
      jobs.create(q, string.format('%d', counter), job, size and { size = size, counter = counter, dataAt = dataAt })
    end
    first = first or counter and counter - position + 1
    if outcome or not job.id and counter ~= first + position - 1 then
      for i = 0, (size or 1) - 1 do
        local n = #reply
        reply[n + 1], reply[n + 2] = position + i, outcome or 'added'
        reply[n + 3], reply[n + 4] = id or string.format('%d', counter + i), detail or ''
      end
    end
  end)
  reply[1] = string.format('%d', first or 0)
end

return call.once(function(q)
  local reply = { '0', 0 }
  if defaults ~= '' then
    local seen = require('contracts').record(contractsKey, defaults)
    reply = { '0', #seen, unpack(seen) }
  end
  if tree == '1' then
    require('trees').add(count, reply)
  else
    addBatch(q, reply)
  end
  return reply
end, true)
