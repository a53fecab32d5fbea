-- Cancels a job. Replies 'stopped' (it was pending, and has failed), 'signalled' (a yoke worker has been told),
-- 'unreachable' (another kind of worker holds it), or a refusal.
local call = require('call')
local cancel = require('cancel')
local finished = require('finished')
local removal = require('removal')
local state = require('state')

local id, endingText, inboxPrefix = call.args(3)

local function signal(key)
  redis.call('HSET', key, 'defa', cancel.REASON)
  local token = redis.call('GET', key .. ':lock')
  local worker = token and string.match(token, '^yoke:([^:]+):')
  if not worker then
    return 'unreachable'
  end
  redis.call('ZADD', inboxPrefix .. worker, '0', token .. ' ' .. id)
  redis.call('PEXPIRE', inboxPrefix .. worker, '60000')
  return 'signalled'
end

return call.once(function(q)
  local key = q.base .. id
  local container = state.of(q, id)
  if container == 'completed' or container == 'failed' or container == 'unknown' or redis.call('EXISTS', key) == 0 then
    return state.refusal(q, id)
  elseif container == 'active' then
    return { signal(key) }
  elseif removal.isCurrentIteration(q, id) then
    return { 'scheduled' }
  end
  local ending = cjson.decode(endingText)
  ending.atm = redis.call('HGET', key, 'atm') or '0'
  state.leave(q, id, container)
  finished.enter(q, id, key, state.isList(container) and 'waiting' or container, ending, cancel.REASON)
  finished.flush(q)
  return { 'stopped' }
end)
