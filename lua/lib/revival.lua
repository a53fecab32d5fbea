-- Running a finished job again.
local cancel = require('cancel')
local ready = require('ready')
local revival = {}

-- The job has been taken out of from, which is 'completed' or 'failed'.
function revival.revive(q, id, from, front, reset)
  local key = q.base .. id
  redis.call('HDEL', key, 'finishedOn', 'processedOn', from == 'failed' and 'failedReason' or 'returnvalue')
  if reset then
    redis.call('HDEL', key, 'atm', 'ats', 'attemptsMade')
  end
  local stored = redis.call('HMGET', key, 'parentKey', 'defa', 'priority')
  if stored[1] then
    require('parents').reopen(key, stored[1])
  end
  -- A job can complete although it was asked to stop.
  if stored[2] == cancel.REASON then
    redis.call('HDEL', key, 'defa')
  end
  local priority = stored[3] == '0' and 0 or ready.priorityOf(q, id)
  ready.enter(q, id, priority, front and priority == 0, from)
end

return revival
