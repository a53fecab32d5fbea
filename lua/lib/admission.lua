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
local function add(q, expected, job)
  local id, parentKey = job.id, job.parentKey
  if parentKey and not admission.isParent(parentKey) then
    return id or '', nil, 'orphan', parentKey
  end

  local counter, outcome, detail, replaced = jobs.nextId(q, expected), nil, nil, nil
  if not id then
    id = string.format('%d', counter)
  elseif redis.call('EXISTS', q.base .. id) == 1 then
    local duplicates = require('duplicates')
    outcome, detail = duplicates.judge(q, id, job)
    if outcome ~= 'replaced' then
      duplicates.keep(q, id, job, outcome)
      return id, counter, outcome, detail
    end
    replaced = detail
  end
  if job.deid then
    local admitted, verdict, other = require('deduplication').admit(q, id, job)
    if not admitted then
      return id, counter, verdict, other
    elseif verdict then
      outcome, detail = verdict, other
    end
  end
  if replaced then
    require('duplicates').replace(q, id, job, replaced)
  end
  jobs.create(q, id, job)
  if parentKey then
    redis.call('SADD', parentKey .. ':dependencies', q.base .. id)
  end
  return id, counter, outcome, detail
end

local REFUSALS = { duplicate = true, adopted = true, unusable = true, orphan = true }

-- add, which with job.once remembers the job, and does not add it again.
function admission.add(q, expected, job)
  if not job.once then
    return add(q, expected, job)
  end
  local delivered = redis.call('GET', job.once)
  if delivered then
    return delivered, nil, 'repeated'
  end
  local id, counter, outcome, detail = add(q, expected, job)
  if not (outcome and (job.onceIfStored or REFUSALS[outcome])) then
    redis.call('SET', job.once, id, 'PX', job.onceMs)
  end
  return id, counter, outcome, detail
end

return admission
