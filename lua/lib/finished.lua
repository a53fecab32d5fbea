-- The completed and failed sets.
local clock = require('clock')
local hashes = require('hashes')
local notices = require('notices')
local queue = require('queue')
local retention = require('retention')
local finished = {}

-- Writes what enter has gathered: a run of jobs that share one ending.
function finished.flush(q)
  local run = q.finishing
  if not run then
    return
  end
  q.finishing = false
  local ending = run.ending
  if ending.remove then
    queue.each('UNLINK', nil, run.values)
  else
    queue.each('ZADD', q.base .. ending.to, run.values)
    if ending.keep then
      retention.trim(q, ending.to, ending.keep, run.count)
    end
  end
  if ending.metrics then
    local done, raised = pcall(require('metrics').count, q, ending.to, run.count, ending.metrics)
    if not done then
      notices.fault(raised)
    end
  end
end

-- The ending of a failed job that is kept although its own rule would delete it.
function finished.keeping(ending)
  notices.spare(1)
  return {
    to = 'failed', atm = ending.atm, exhausted = ending.exhausted, metrics = ending.metrics,
    deid = ending.deid, parent = ending.parent,
  }
end

-- Tells the parent of a job that has failed, and returns the ending that the job is to have: a child that its parent
-- waits for is kept whatever its own rule says, or nobody could retry it.
local function failChild(q, key, parentKey, ending, reason)
  if not require('children').failed(q, key, parentKey, reason) or not ending.remove then
    return ending
  elseif not require('children').isAwaited(key, parentKey) then
    require('children').deleted(q, key, parentKey)
    return ending
  end
  queue.probe('ZCARD', q.base .. 'failed')
  return finished.keeping(ending)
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
-- The caller must call flush. After an error the job has not finished.
function finished.enter(q, id, key, prev, asked, value)
  local ending, completed = asked, asked.to == 'completed'
  if q.groups then
    ending = require('slots').endingFor(q, id, asked)
  end
  if not ending.remove and not (q.finishing and q.finishing.ending == ending) then
    queue.probe('ZCARD', q.base .. ending.to)
  end
  local deid = ending.deid and redis.call('HGET', key, 'deid')
  if deid then
    require('deduplication').release(q, id, deid)
  end
  local parentKey = ending.parent and redis.call('HGET', key, 'parentKey')
  if parentKey and completed then
    require('children').completed(q, key, parentKey, value)
  elseif parentKey then
    ending = failChild(q, key, parentKey, ending, value)
  end
  if q.groups then
    require('slots').finish(q, id, ending.to)
  end

  local field = completed and 'returnvalue' or 'failedReason'
  if not ending.remove then
    redis.call('HSET', key, field, value, 'finishedOn', clock.text, 'atm', ending.atm)
    if not completed then
      redis.call('HDEL', key, 'defa')
    end
  end
  local run = q.finishing
  if not run or run.ending ~= ending then
    finished.flush(q)
    run = { ending = ending, values = queue.list(), count = 0 }
    q.finishing = run
  end
  run.count = run.count + 1
  local values, n = run.values, #run.values
  if not ending.remove then
    values[n + 1], values[n + 2] = clock.text, id
  elseif completed then
    -- It has no pending or failed children, which spares two of hashes.parts.
    values[n + 1], values[n + 2] = key, key .. ':logs'
    values[n + 3], values[n + 4] = key .. ':processed', key .. ':failed'
  else
    values[n + 1] = key
    hashes.deleteParts(key)
  end
  queue.emit(q, ending.to, 'jobId', id, field, value, 'prev', prev)
  if ending.exhausted then
    queue.emit(q, 'retries-exhausted', 'jobId', id, 'attemptsMade', ending.atm)
  end
end

-- enter and flush for a job that fails without an attempt. The caller then takes it out of its container.
function finished.failUnclaimed(q, id, prev, ending, reason)
  local key = q.base .. id
  ending.atm = redis.call('HGET', key, 'atm') or '0'
  finished.enter(q, id, key, prev, ending, reason)
  finished.flush(q)
end

return finished
