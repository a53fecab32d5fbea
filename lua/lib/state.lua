-- Which container holds a job.
local backlog = require('backlog')
local queue = require('queue')
local ready = require('ready')
local state = {}

local SETS = { 'completed', 'failed', 'delayed', 'prioritized', 'waiting-children' }
local LISTS = { 'active', 'wait', 'paused' }

function state.isList(container)
  return container == 'wait' or container == 'paused' or container == 'active'
end

-- The sorted set that holds the job, or nil.
function state.setOf(q, id)
  ready.flush(q)
  for i = 1, #SETS do
    if redis.call('ZSCORE', q.base .. SETS[i], id) then
      return SETS[i]
    end
  end
end

-- The container's name, or 'unknown'. With presume, a long waiting list that may hold the job is not searched.
function state.of(q, id, presume)
  local holds = presume and backlog.mayHold or backlog.holds
  return state.setOf(q, id) or redis.call('LPOS', q.base .. 'active', id) and 'active'
    or holds(q, q.base .. 'wait', id) and 'wait' or holds(q, q.base .. 'paused', id) and 'paused' or 'unknown'
end

function state.leave(q, id, container)
  ready.flush(q)
  if state.isList(container) then
    return backlog.remove(q, q.base .. container, id)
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
