-- The completed and failed sets, with retention and metrics.
local clock = require('clock')
local queue = require('queue')
local finished = {}

-- Beyond the jobs that a call finishes, it trims at most this many, so that a new rule never holds Redis for long.
local TRIM_STEP = 400

local function evict(q, state, ids)
  if #ids == 0 then
    return
  end
  local keys = {}
  for i = 1, #ids do
    local key = q.base .. ids[i]
    -- Only a failed job can still be a pending dependency.
    local parentKey = state == 'failed' and redis.call('HGET', key, 'parentKey')
    if parentKey then
      require('parents').detach(q, key, parentKey, false)
    end
    require('hashes').deleteParts(key)
    keys[i] = key
  end
  queue.each('UNLINK', nil, keys)
  queue.each('ZREM', q.base .. state, ids)
end

local function trim(q, state, keep, added)
  local key, most = q.base .. state, added + TRIM_STEP
  if keep.age then
    evict(q, state, redis.call('ZREVRANGEBYSCORE', key, math.floor(require('millis').now - keep.age * 1000),
      '-inf', 'LIMIT', '0', math.min(keep.limit and keep.limit * added or most, most)))
  end
  if keep.count then
    local excess = math.min(redis.call('ZCARD', key) - keep.count, most)
    if excess > 0 then
      evict(q, state, redis.call('ZRANGE', key, '0', excess - 1))
    end
  end
end

-- Writes what enter has gathered: a run of jobs that share one ending.
function finished.flush(q)
  local run = q.finishing
  if not run then
    return
  end
  q.finishing = nil
  local ending = run.ending
  if ending.remove then
    queue.each('UNLINK', nil, run.values)
  else
    queue.each('ZADD', q.base .. ending.to, run.values)
    if ending.keep then
      trim(q, ending.to, ending.keep, run.count)
    end
  end
  if ending.metrics then
    require('metrics').count(q, ending.to, run.count, ending.metrics)
  end
end

-- Finishes a job that has left the state prev. value is its return value or its reason for failing. ending has
--   to         'completed' or 'failed'
--   atm        attempts made, as text
--   remove     delete the job; or
--   keep       { age, limit, count }, a rule for the whole set
--   exhausted  no attempt is left
--   metrics    how many data points to keep, if any
--   deid       the job may have a deduplication id
--   parent     it may have a parent
-- The caller must call flush.
function finished.enter(q, id, key, prev, ending, value)
  local run = q.finishing
  if not run or run.ending ~= ending then
    finished.flush(q)
    run = { ending = ending, values = queue.list(), count = 0 }
    q.finishing = run
  end
  run.count = run.count + 1

  local values, completed = run.values, ending.to == 'completed'
  local field = completed and 'returnvalue' or 'failedReason'
  local deid = ending.deid and redis.call('HGET', key, 'deid')
  if deid then
    require('deduplication').release(q, id, deid)
  end
  local parentKey = ending.parent and redis.call('HGET', key, 'parentKey')
  if parentKey and completed then
    require('parents').childCompleted(q, key, parentKey, value)
  elseif parentKey then
    require('parents').childFailed(key, parentKey, value)
  end
  if ending.remove then
    if parentKey and not completed then
      require('parents').detach(q, key, parentKey, false)
    end
    local n = #values
    if completed then
      -- It has no pending or failed children, which spares two of hashes.parts.
      values[n + 1], values[n + 2] = key, key .. ':logs'
      values[n + 3], values[n + 4] = key .. ':processed', key .. ':failed'
    else
      values[n + 1] = key
      require('hashes').deleteParts(key)
    end
  else
    redis.call('HSET', key, field, value, 'finishedOn', clock.text, 'atm', ending.atm)
    if not completed then
      redis.call('HDEL', key, 'defa')
    end
    values[2 * run.count - 1], values[2 * run.count] = clock.text, id
  end
  queue.emit(q, ending.to, 'jobId', id, field, value, 'prev', prev)
  if ending.exhausted then
    queue.emit(q, 'retries-exhausted', 'jobId', id, 'attemptsMade', ending.atm)
  end
end

return finished
