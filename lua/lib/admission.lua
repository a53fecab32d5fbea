-- Adding a job that may be refused, skipped or dropped.
local jobs = require('jobs')
local queue = require('queue')
local admission = {}

local lastParent

function admission.isParent(key)
  lastParent = (key == lastParent or queue.isJob(key)) and key
  return lastParent
end

-- Returns the job's id and counter value, then its outcome and a detail unless it was simply added.
local function add(q, expected, id, name, data, opts, spec)
  if spec.parentKey and not admission.isParent(spec.parentKey) then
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

local REFUSALS = { duplicate = true, adopted = true, unusable = true, orphan = true }

-- add, which with spec.once remembers the job, and does not add it again.
function admission.add(q, expected, given, name, data, opts, spec)
  if not spec.once then
    return add(q, expected, given, name, data, opts, spec)
  end
  local delivered = redis.call('GET', spec.once)
  if delivered then
    return delivered, nil, 'repeated'
  end
  local id, counter, outcome, detail = add(q, expected, given, name, data, opts, spec)
  if not (outcome and (spec.onceIfStored or REFUSALS[outcome])) then
    redis.call('SET', spec.once, id, 'PX', spec.onceMs)
  end
  return id, counter, outcome, detail
end

return admission
