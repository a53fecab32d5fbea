-- Adds a batch of jobs, or with tree, the nodes of a flow (each parent before its children), all or nothing.
--
-- Replies with the counter value of the first job, the number of recorded contracts and those, then
-- (position, outcome, id, detail) for every job that was not simply added under its own or the next id.
local call = require('call')
local jobs = require('jobs')
local queue = require('queue')

local count, tree, contractsKey, defaults = call.args(4)
count = tonumber(count)

local PLAIN = {}
local lastOpts, lastSpecText, lastSpec = nil, '', PLAIN

-- The next job's id, name, data, opts and spec: see jobs.create and wire.Placement.
local function nextJob()
  local id, name, data, opts, specText = call.args(5)
  if opts ~= '' then
    lastOpts = opts
  end
  if specText ~= lastSpecText then
    lastSpecText, lastSpec = specText, specText == '' and PLAIN or cjson.decode(specText)
  end
  return id, name, data, lastOpts, lastSpec
end

local lastParent

local function isParent(key)
  lastParent = (key == lastParent or queue.isJob(key)) and key
  return lastParent
end

-- Returns the job's id and counter value, then its outcome and a detail unless it was simply added.
local function add(q, expected, id, name, data, opts, spec)
  local delivered = spec.once and redis.call('GET', spec.once)
  if delivered then
    return delivered, nil, 'repeated'
  elseif spec.parentKey and not isParent(spec.parentKey) then
    return id, nil, 'orphan', spec.parentKey
  end

  local counter, outcome, detail, replaced = jobs.nextId(q, expected), nil, nil, nil
  if id == '' then
    id = string.format('%d', counter)
  elseif redis.call('EXISTS', q.base .. id) == 1 then
    outcome, detail = require('duplicates').judge(q, id, spec)
    if outcome ~= 'replaced' then
      require('duplicates').keep(q, id, spec, outcome)
      return id, counter, outcome, detail
    end
    replaced = detail
  end
  if spec.deduplication then
    local admitted, verdict, other = require('deduplication').admit(q, id, name, data, opts, spec)
    if not admitted then
      return id, counter, verdict, other
    elseif verdict then
      outcome, detail = verdict, other
    end
  end
  if replaced then
    require('duplicates').replace(q, id, spec, replaced)
  end
  jobs.create(q, id, name, data, opts, spec)
  if spec.parentKey then
    redis.call('SADD', spec.parentKey .. ':dependencies', q.base .. id)
  end
  return id, counter, outcome, detail
end

local function report(reply, position, outcome, id, detail)
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = position, outcome, id, detail or ''
end

local function addBatch(q, reply)
  local first
  for position = 1, count do
    local given, name, data, opts, spec = nextJob()
    local id, counter, outcome, detail = add(q, count - position + 1, given, name, data, opts, spec)
    first = first or counter and counter - position + 1
    if outcome or given == '' and counter ~= first + position - 1 then
      report(reply, position, outcome or 'added', id, detail)
    end
    if spec.once and counter and not (outcome and spec.onceIfStored)
      and outcome ~= 'duplicate' and outcome ~= 'adopted' and outcome ~= 'unusable' then
      redis.call('SET', spec.once, id, 'PX', spec.onceMs)
    end
  end
  reply[1] = string.format('%d', first or 0)
end

local function addTree(_, reply)
  -- First find what would be refused. The children of a job that is kept as it is are left out.
  local nodes, fresh, kept = {}, {}, {}
  for position = 1, count do
    local id, name, data, opts, spec = nextJob()
    local q, parentKey = queue.open(spec.queue), spec.parentKey
    local key, verdict, detail = q.base .. id, nil, nil
    if parentKey and kept[parentKey] then
      kept[key] = true
    else
      nodes[position] = { q, count - position + 1, id, name, data, opts, spec }
      if parentKey and not fresh[parentKey] and not isParent(parentKey) then
        verdict, detail = 'orphan', parentKey
      elseif redis.call('EXISTS', key) == 1 then
        verdict, detail = require('duplicates').judge(q, id, spec)
      end
      if verdict == 'skipped' then
        kept[key] = true
      elseif verdict and verdict ~= 'replaced' then
        report(reply, position, verdict, id, detail)
        return
      end
      fresh[key] = true
    end
  end
  for position = 1, count do
    if nodes[position] then
      local id, _, outcome, detail = add(unpack(nodes[position]))
      if outcome then
        report(reply, position, outcome, id, detail)
      end
    else
      report(reply, position, 'omitted', '')
    end
  end
end

return call.once(function(q)
  local reply = { '0', 0 }
  if defaults ~= '' then
    local seen = require('contracts').record(contractsKey, defaults)
    reply = { '0', #seen, unpack(seen) }
  end
  local addAll = tree == '1' and addTree or addBatch
  addAll(q, reply)
  return reply
end, true)
