-- Running a finished job again.
local cancel = require('cancel')
local ready = require('ready')
local revival = {}

-- The job has been taken out of from, which is 'completed' or 'failed'.
function revival.revive(q, id, from, front, reset)
  local key = q.base .. id
  if from == 'failed' then
    -- Early releases of BullMQ 5 leave a deferred failure in place.
    redis.call('HDEL', key, 'finishedOn', 'processedOn', 'failedReason', 'defa')
  else
    redis.call('HDEL', key, 'finishedOn', 'processedOn', 'returnvalue')
    -- A job can complete although it was asked to stop.
    if cancel.isRequested(key) then
      redis.call('HDEL', key, 'defa')
    end
  end
  if reset then
    redis.call('HDEL', key, 'atm', 'ats', 'attemptsMade')
  end
  local parentKey = redis.call('HGET', key, 'parentKey')
  if parentKey then
    require('parents').reopen(key, parentKey)
  end
  local priority = ready.priorityOf(key)
  ready.enter(q, id, priority, front and priority == 0, from)
end

return revival
