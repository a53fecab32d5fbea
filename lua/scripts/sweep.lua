-- One step of deleting jobs from a container, for 'drain', 'clean' or 'obliterate'. It looks at up to step jobs,
-- from the front, after the skip that earlier steps have kept. Replies 'ok' with how many it looked at and how
-- many it deleted, or 'resumed' if an obliterate finds the queue running again.
local call = require('call')
local queue = require('queue')
local removal = require('removal')
local state = require('state')

local purpose, container, skip, step, cutoff = call.args(5)
skip, step, cutoff = tonumber(skip), tonumber(step), tonumber(cutoff)

local isList = state.isList(container)
local isFinished = container == 'completed' or container == 'failed'
-- No job has this id.
local TOMBSTONE = '0:deleted'

local function lastTouched(key)
  local times = redis.call('HMGET', key, 'finishedOn', 'processedOn', 'timestamp')
  return tonumber(container ~= 'prioritized' and (times[1] or times[2]) or times[3] or '0') or 0
end

local function goes(q, id)
  if purpose == 'obliterate' or isFinished then
    return true
  end
  local key = q.base .. id
  if removal.isCurrentIteration(q, id) or container == 'active' and redis.call('EXISTS', key .. ':lock') == 1 then
    return false
  end
  return purpose == 'drain' or lastTouched(key) <= cutoff
end

-- The ids to look at, front first.
local function page(key)
  if not isList then
    local highest = purpose == 'clean' and isFinished and require('numbers').format(cutoff)
    return highest and redis.call('ZRANGEBYSCORE', key, '-inf', highest, 'LIMIT', '0', step)
      or redis.call('ZRANGE', key, skip, skip + step - 1)
  end
  local ids, tail = {}, skip < redis.call('LLEN', key) and redis.call('LRANGE', key, -skip - step, -skip - 1) or {}
  for i = 1, #tail do
    ids[i] = tail[#tail + 1 - i]
  end
  return ids
end

return call.once(function(q)
  if purpose == 'obliterate' and not q.paused then
    return { 'resumed' }
  end
  local key = q.base .. container
  local ids, going, places = page(key), {}, {}
  for i = 1, #ids do
    if goes(q, ids[i]) then
      going[#going + 1], places[#going + 1] = ids[i], -skip - i
    end
  end

  local wholeFront = skip == 0 and #going == #ids and #ids > 0
  if wholeFront then
    redis.call(isList and 'LTRIM' or 'ZREMRANGEBYRANK', key, '0', isList and -#ids - 1 or #ids - 1)
  elseif not isList then
    queue.each('ZREM', key, going)
  elseif #going > 0 then
    for i = 1, #places do
      redis.call('LSET', key, places[i], TOMBSTONE)
    end
    redis.call('LREM', key, -#going, TOMBSTONE)
  end
  removal.discard(q, going, 'hard')
  for i = 1, container == 'active' and #going or 0 do
    redis.call('DEL', q.base .. going[i] .. ':lock')
  end
  return { 'ok', #ids, #going }
end)
