-- One step of making ready every job of 'delayed', 'failed' or 'completed' whose score is at most highest.
-- Replies with how many it moved.
local call = require('call')
local revival = require('revival')

local from, highest, step = call.args(3)

return call.once(function(q)
  if from == 'delayed' then
    return { require('delayed').promoteUpTo(q, highest, step) }
  end
  local ids = redis.call('ZRANGEBYSCORE', q.base .. from, '-inf', highest, 'LIMIT', '0', step)
  if #ids > 0 then
    redis.call('ZREMRANGEBYRANK', q.base .. from, '0', #ids - 1)
  end
  for i = 1, #ids do
    revival.revive(q, ids[i], from, false, false)
  end
  return { #ids }
end)
