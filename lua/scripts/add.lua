-- Adds a batch of jobs, or with tree, the nodes of a flow, all or nothing.
--
-- The jobs come in groups that share a name, opts and a spec (see jobs.create and wire.Placement), and then have an
-- id and data each. Replies with the counter value of the first job, the number of recorded contracts and those,
-- then (position, outcome, id, detail) for every job that was not simply added under its own or the next id.
local call = require('call')
local jobs = require('jobs')

local count, tree, contractsKey, defaults = call.args(4)
count = tonumber(count)

local PLAIN = {}

-- Calls visit(position, id, name, data, opts, spec) for each job.
local function forEachJob(visit)
  local position, specText, spec, argv = 0, '', PLAIN, ARGV
  while position < count do
    local size, name, opts, text = call.args(4)
    if text ~= specText then
      specText, spec = text, text == '' and PLAIN or cjson.decode(text)
    end
    local first, last = call.span(2 * size)
    for i = first, last, 2 do
      position = position + 1
      visit(position, argv[i], name, argv[i + 1], opts, spec)
    end
  end
end

local function addBatch(q, reply)
  local first
  forEachJob(function(position, given, name, data, opts, spec)
    local id, counter, outcome, detail
    if given == '' and not (spec.once or spec.parentKey or spec.deduplication) then
      -- Nothing can stand in this job's way.
      counter = jobs.nextId(q, count - position + 1)
      id = string.format('%d', counter)
      jobs.create(q, id, name, data, opts, spec)
    else
      id, counter, outcome, detail = require('admission').add(q, count - position + 1, given, name, data, opts, spec)
    end
    first = first or counter and counter - position + 1
    if outcome or given == '' and counter ~= first + position - 1 then
      call.append(reply, { position, outcome or 'added', id, detail or '' })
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
