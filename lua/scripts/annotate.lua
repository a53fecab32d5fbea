-- Changes what a job says about itself, in a batch of (id, what, value, keep). what is 'data', 'progress', 'log' or
-- 'trim'; keep is how many log lines stay, or -1. Replies 'ok' or 'missing' for each.
local batch = require('batch')
local call = require('call')
local queue = require('queue')

local function annotate(q)
  local id, what, value, keep = call.args(4)
  local key = q.base .. id
  if redis.pcall('HEXISTS', key, 'data') ~= 1 then
    return 'missing'
  end
  if what == 'data' or what == 'progress' then
    redis.call('HSET', key, what, value)
  elseif what == 'log' then
    redis.call('RPUSH', key .. ':logs', value)
  end
  if what == 'progress' then
    queue.emit(q, 'progress', 'jobId', id, 'data', value)
  elseif keep == '0' then
    redis.call('UNLINK', key .. ':logs')
  elseif keep ~= '-1' then
    redis.call('LTRIM', key .. ':logs', '-' .. keep, '-1')
  end
  return 'ok'
end

return batch.once(annotate)
