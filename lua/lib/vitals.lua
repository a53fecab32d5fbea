-- The reader for health checks.
local call = require('call')
local clock = require('clock')
local vitals = {}

local base = KEYS[1]

-- What health checks go by: the time, whether some worker has lately checked for stalls, the lowest delayed score,
-- the highest completed and failed scores, then (id, timestamp, processedOn, opts) for the ready jobs at the ends
-- of their containers, among which is the oldest.
function vitals.vitals()
  local function score(container, rank)
    return redis.call('ZRANGE', base .. container, rank, rank, 'WITHSCORES')[2] or ''
  end
  local reply = { clock.text, redis.call('EXISTS', base .. 'stalled-check'), score('delayed', 0),
    score('completed', -1), score('failed', -1) }
  local ids = redis.call('LRANGE', base .. 'wait', '-1', '-1')
  call.append(ids, redis.call('LRANGE', base .. 'paused', '-1', '-1'))
  local lowest = '-inf'
  for _ = 1, 32 do
    local first = redis.call('ZRANGEBYSCORE', base .. 'prioritized', lowest, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
    if not first[1] then
      break
    end
    ids[#ids + 1], lowest = first[1], (math.floor(first[2] / 4294967296) + 1) * 4294967296
  end
  for _, id in ipairs(ids) do
    call.append(call.append(reply, { id }), redis.call('HMGET', base .. id, 'timestamp', 'processedOn', 'opts'))
  end
  return reply
end

return vitals
