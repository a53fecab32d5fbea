-- Adds a batch of jobs, or with tree, the nodes of a flow, all or nothing.
--
-- Each job comes as the names and values that set it apart from the one before, of which data is the last: see
-- jobs.create and wire.AppendJobs. Replies with the counter value of the first job, the number of recorded contracts
-- and those, then (position, outcome, id, detail) for every job that was not simply added under its own or the next id.
local call = require('call')
local jobs = require('jobs')

local count, tree, contractsKey, defaults = call.args(4)
count = tonumber(count)

-- Calls visit(position, job) for each job. It is the same table every time.
local function forEachJob(visit)
  local argv, position, job = ARGV, 0, { name = '', opts = '', data = '', id = false }
  for i = (call.span(0)), #argv, 2 do
    local field, value = argv[i], argv[i + 1]
    if field == 'data' then
      position, job.data = position + 1, value
      visit(position, job)
    else
      job[field] = (value ~= '' or field == 'name') and value
    end
  end
end

local function addBatch(q, reply)
  local first, admit
  forEachJob(function(position, job)
    local id, counter, outcome, detail
    if job.id or job.deid or job.parentKey or job.once then
      admit = admit or require('admission').add
      id, counter, outcome, detail = admit(q, count - position + 1, job)
    else
      -- Nothing can stand in this job's way.
      counter = jobs.nextId(q, count - position + 1)
      id = string.format('%d', counter)
      jobs.create(q, id, job)
    end
    first = first or counter and counter - position + 1
    if outcome or not job.id and counter ~= first + position - 1 then
      local n = #reply
      reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = position, outcome or 'added', id, detail or ''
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
    require('trees').add(forEachJob, count, reply)
  else
    addBatch(q, reply)
  end
  return reply
end, true)
