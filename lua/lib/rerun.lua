-- Running a finished job again.
local queue = require('queue')
local ready = require('ready')
local rerun = {}

-- Makes the job at key as if it had never been attempted.
function rerun.reset(key)
  local prefix, fields = require('constants').STEP_PREFIX, { 'atm', 'ats', 'attemptsMade' }
  for _, field in ipairs(redis.call('HKEYS', key)) do
    if string.sub(field, 1, #prefix) == prefix then
      fields[#fields + 1] = field
    end
  end
  queue.each('HDEL', key, fields)
end

-- The caller then takes the job out of from, which is 'completed' or 'failed'. how may have
--   front       it goes ahead of the others
--   reset       it gets all its attempts again, and loses its steps
--   childless   the caller knows that it has no pending or failed child
-- After an error nothing has changed.
function rerun.enter(q, id, from, how)
  local key = q.base .. id
  local stored = queue.probe('HMGET', key, 'priority', 'parentKey', 'timestamp')
  local priority, parentKey = ready.parsePriority(stored[1]), stored[2]
  if not stored[3] then
    -- A job without a hash gets no stub of one: the claim reports it.
    ready.enter(q, id, 0, false, from)
    return
  end
  local waits = not how.childless and require('parents').mustWait(q, key)
  ready.check(q, priority)
  if parentKey then
    require('children').reopen(q, key, parentKey)
    -- That parent may be among the caller's next jobs.
    how.childless = false
  end

  -- A deferred failure is left by a job that completed although it was asked to stop, and by early BullMQ 5.
  redis.call('HDEL', key, 'finishedOn', 'processedOn', from == 'failed' and 'failedReason' or 'returnvalue', 'defa')
  if how.reset then
    rerun.reset(key)
  end
  if waits then
    require('parents').waitAgain(q, id, from)
  else
    ready.reenter(q, id, priority, how.front and priority == 0, from)
  end
end

-- Moves one job out of from, to where its options say. With reset it gets all its attempts again.
function rerun.retry(q, id, from, reset)
  local opts = require('json').object(redis.call('HGET', q.base .. id, 'opts'))
  rerun.enter(q, id, from, { front = opts.lifo == true, reset = reset })
  require('state').leave(q, id, from)
end

return rerun
