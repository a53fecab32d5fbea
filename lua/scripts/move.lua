-- Moves one job: 'promote', 'delay' (value: milliseconds), 'priority' (value), 'retry' (value: reset counters) or
-- 'restore'. Replies 'ok' or a refusal.
local call = require('call')
local delayed = require('delayed')
local queue = require('queue')
local ready = require('ready')
local state = require('state')

local action, id, value = call.args(3)

-- Each takes the job's container, and returns whether the action applies; then a refusal, if it has its own.
local actions = {}

function actions.promote(q, container)
  if container == 'delayed' then
    delayed.promote(q, id)
    state.leave(q, id, container)
    return true
  end
end

function actions.delay(q, container)
  if container == 'delayed' then
    state.leave(q, id, container)
    delayed.postpone(q, id, value)
    return true
  end
end

function actions.priority(q, container)
  if q.groups and require('groups').open(q).rules.ordered then
    return false, 'ordered'
  elseif state.isReady(container) then
    ready.check(q, tonumber(value))
    state.leave(q, id, container)
    ready.put(q, id, tonumber(value), false)
  end
  redis.call('HSET', q.base .. id, 'priority', value)
  return true
end

-- Puts back a job that is in no container, or a parent that waits for no child.
function actions.restore(q, container)
  if container == 'unknown' then
    require('strays').restore(q, id)
    return true
  elseif container == 'waiting-children' and redis.call('EXISTS', q.base .. id .. ':dependencies') == 0 then
    require('parents').release({ key = q.base .. id, base = q.base, id = id }, container)
    return true
  end
end

function actions.retry(q, container)
  local from = container
  if container == 'unknown' then
    require('strays').restore(q, id)
    from = state.setOf(q, id)
  end
  if from == 'failed' or from == 'completed' then
    require('rerun').retry(q, id, from, value == '1')
    return true
  elseif container == 'unknown' and value == '1' then
    require('rerun').reset(q.base .. id)
  end
  return container == 'unknown'
end

return call.checked(function(q)
  local container = queue.isJob(q.base .. id) and state.of(q, id)
  if not container then
    return state.refusal(q, id, container)
  end
  local applies, refusal = actions[action](q, container)
  return applies and { 'ok' } or refusal and { refusal } or state.refusal(q, id, container)
end)
