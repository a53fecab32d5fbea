-- One step of a stall check. Jobs that the last check saw active, and that have no lock, go back to wait.
--
-- Replies 'more' or 'done', then (id, 'stalled' or 'vanished') for each job that it took off the active list.
local call = require('call')
local clock = require('clock')
local queue = require('queue')
local ready = require('ready')

local intervalMs, maxStalls, continuing = call.args(3)
local STEP = 200

local function isScheduled(q, key)
  local scheduler = redis.call('HGET', key, 'rjk')
  return scheduler and (redis.call('ZSCORE', q.base .. 'repeat', scheduler)
    or redis.call('EXISTS', q.base .. 'repeat:' .. scheduler) == 1)
end

local function recover(q, id)
  local key = q.base .. id
  if redis.pcall('HEXISTS', key, 'data') ~= 1 then
    return 'vanished'
  end
  local stalls = tonumber(string.match(redis.call('HGET', key, 'stc') or '', '^%d+') or '0') + 1
  redis.call('HSET', key, 'stc', stalls)
  if stalls > tonumber(maxStalls) and not isScheduled(q, key) then
    redis.call('HSETNX', key, 'defa', 'job stalled more than allowable limit')
  end
  ready.enter(q, id, 0, true, 'active')
  queue.emit(q, 'stalled', 'jobId', id)
  return 'stalled'
end

return call.once(function(q)
  local reply, suspects = { 'done' }, q.base .. 'stalled'
  if continuing ~= '1' and not redis.call('SET', q.base .. 'stalled-check', clock.text, 'PX', intervalMs, 'NX') then
    return reply
  end
  for _, id in ipairs(redis.call('SPOP', suspects, STEP) or {}) do
    if redis.call('EXISTS', q.base .. id .. ':lock') == 0 and redis.call('LREM', q.base .. 'active', '-1', id) == 1
      and string.sub(id, 1, 2) ~= '0:' then
      reply[#reply + 1] = id
      reply[#reply + 1] = recover(q, id)
    end
  end
  if redis.call('EXISTS', suspects) == 1 then
    reply[1] = 'more'
  else
    queue.each('SADD', suspects, redis.call('LRANGE', q.base .. 'active', '0', '-1'))
  end
  return reply
end)
