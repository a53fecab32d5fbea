-- What an add does about a custom id that is taken.
local queue = require('queue')
local state = require('state')
local duplicates = {}

-- For a job that exists: 'duplicate', 'skipped', 'replaced' or 'adopted' (it has another parent), and its container.
-- Writes nothing that was not already on its way.
function duplicates.judge(q, id, job)
  local container = state.of(q, id, 'presume')
  local policy = job.onDuplicate
  if not policy or container == 'unknown' then
    return 'duplicate', container
  elseif container == 'completed' or container == 'failed' then
    return policy == 'replace' and 'replaced' or 'duplicate', container
  elseif job.parentKey then
    local current = redis.call('HGET', q.base .. id, 'parentKey')
    if current and current ~= job.parentKey and redis.call('EXISTS', current) == 1 then
      return 'adopted', current
    end
  end
  return 'skipped', container
end

-- The other job stays.
function duplicates.keep(q, id, job, verdict)
  if verdict == 'skipped' and job.parentKey then
    redis.call('HSET', q.base .. id, 'parentKey', job.parentKey, 'parent', job.parent)
    redis.call('SADD', job.parentKey .. ':dependencies', q.base .. id)
  end
  if verdict ~= 'adopted' then
    queue.emit(q, 'duplicated', 'jobId', id)
  end
end

-- The other job, which has finished, makes room.
function duplicates.replace(q, id, job, container)
  local removal = require('removal')
  local key = q.base .. id
  local sameParent = job.parentKey and redis.call('HGET', key, 'parentKey') == job.parentKey
  if sameParent then
    require('parents').reopen(key, job.parentKey)
  end
  state.leave(q, id, container)
  -- The deduplication id, if the two share one, has just been given to the new job.
  if job.deid and redis.call('HGET', key, 'deid') == job.deid then
    redis.call('HDEL', key, 'deid')
  end
  removal.discard(q, { id }, not sameParent and 'soft')
  removal.announce(q, id, container)
end

return duplicates
