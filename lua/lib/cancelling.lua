-- Cancelling a job. The module cancel has what a worker needs to know of that.
local cancel = require('cancel')
local finished = require('finished')
local removal = require('removal')
local state = require('state')
local cancelling = {}

local function signal(key, id, inboxPrefix)
  local token = require('queue').probe('GET', key .. ':lock')
  redis.call('HSET', key, 'defa', cancel.REASON)
  local worker = token and string.match(token, '^' .. require('constants').WORKER_TOKEN_PREFIX .. '([^:]+):')
  if not worker then
    return 'unreachable'
  end
  -- If this fails, the worker hears of it when it renews the lock.
  require('notices').optional('ZADD', inboxPrefix .. worker, '0', token .. ' ' .. id)
  redis.call('PEXPIRE', inboxPrefix .. worker, '60000')
  return 'signalled'
end

-- Cancels a job that has just been found in container, and has not finished. Returns 'stopped' (it was pending, and
-- has failed), 'signalled' (a yoke worker has been told), 'unreachable' (another kind of worker holds it), or the
-- refusal 'scheduled'.
function cancelling.stop(q, id, container, endingText, inboxPrefix)
  if container == 'active' then
    return signal(q.base .. id, id, inboxPrefix)
  elseif removal.isCurrentIteration(q, id) then
    return 'scheduled'
  end
  local prev = (require('ready').isList(container) or container == 'filed') and 'waiting' or container
  if container == 'filed' then
    -- Its hash, which names its line, may be about to go. After an error, upkeep puts it back.
    require('lines').leave(q, id)
  end
  finished.failUnclaimed(q, id, prev, cjson.decode(endingText), cancel.REASON)
  state.leave(q, id, container)
  return 'stopped'
end

return cancelling
