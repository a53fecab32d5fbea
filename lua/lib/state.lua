-- Which container holds a job.
local queue = require('queue')
local ready = require('ready')
local state = {}

local SETS = { 'completed', 'failed', 'delayed', 'prioritized', 'waiting-children' }
local LISTS = { 'active', 'wait', 'paused' }

-- The depth for a caller that cannot afford an exact answer.
state.SHORT_LIST = 1000

function state.isList(container)
  return container == 'wait' or container == 'paused' or container == 'active'
end

local function timestamp(q, id)
  local stored = redis.pcall('HGET', q.base .. id, 'timestamp')
  return type(stored) == 'string' and tonumber(stored) or 0
end

-- Whether the list at key is too long to search, and has yet to get to jobs as new as this one.
local function mayHold(q, key, id, depth)
  return redis.call('LLEN', key) > depth
    and (depth < 0 or timestamp(q, id) >= timestamp(q, redis.call('LINDEX', key, '-1')))
end

-- The container's name, or 'unknown'. Searching a list takes time in proportion to its length, so with depth, a
-- job that is nowhere else is taken to be in a waiting list that may hold it. With a depth of -1, any list may.
function state.of(q, id, depth)
  ready.flush(q)
  for i = 1, #SETS do
    if redis.call('ZSCORE', q.base .. SETS[i], id) then
      return SETS[i]
    end
  end
  for i = 1, #LISTS do
    local key = q.base .. LISTS[i]
    if depth and i > 1 and mayHold(q, key, id, depth) or redis.call('LPOS', key, id) then
      return LISTS[i]
    end
  end
  return 'unknown'
end

function state.leave(q, id, container)
  ready.flush(q)
  if state.isList(container) then
    return redis.call('LREM', q.base .. container, '-1', id) == 1
  end
  return redis.call('ZREM', q.base .. container, id) == 1
end

-- Takes a job out of whichever container holds it, and returns that one's name.
function state.take(q, id)
  for _, containers in ipairs({ SETS, LISTS }) do
    for i = 1, #containers do
      if state.leave(q, id, containers[i]) then
        return containers[i]
      end
    end
  end
  return 'unknown'
end

-- The reply for a job that is not in the state that an operation needs.
function state.refusal(q, id)
  if not queue.isJob(q.base .. id) then
    return { 'missing' }
  end
  return { 'state', state.of(q, id) }
end

return state
