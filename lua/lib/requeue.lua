-- Attempts after which the job is to run again.
local clock = require('clock')
local ready = require('ready')
local requeue = {}

function requeue.enter(q, id, ending, reason)
  local key, to = q.base .. id, ending.to
  if to == 'retry' then
    redis.call('HSET', key, 'failedReason', reason, 'atm', ending.atm)
  end
  if ending.limit then
    require('limiter').impose(q, ending.limit)
  end
  if ending.delay then
    require('delayed').postpone(q, id, ending.delay)
  elseif to == 'retry' then
    local priority = ready.priorityOf(key)
    require('delayed').promoteDue(q)
    ready.enter(q, id, priority, ending.lifo and priority == 0, 'active')
  elseif to == 'children' and redis.call('EXISTS', key .. ':dependencies') == 1
    and redis.call('EXISTS', key .. ':unsuccessful') == 0 then
    require('parents').enter(q, id, clock.text, 'active')
  else
    ready.enter(q, id, ready.priorityOf(key), true, 'active')
  end
end

return requeue
