-- Moves one job: 'promote', 'delay' (value: milliseconds), 'priority' (value) or 'retry' (value: reset counters).
-- Replies 'ok' or a refusal.
local call = require('call')
local delayed = require('delayed')
local json = require('json')
local queue = require('queue')
local ready = require('ready')
local state = require('state')

local action, id, value = call.args(3)

local actions = {}

function actions.promote(q)
  if state.leave(q, id, 'delayed') then
    delayed.promote(q, id)
    return true
  end
end

function actions.delay(q)
  if state.leave(q, id, 'delayed') then
    delayed.postpone(q, id, value)
    return true
  end
end

function actions.priority(q)
  redis.call('HSET', q.base .. id, 'priority', value)
  if state.leave(q, id, 'prioritized')
    or not state.setOf(q, id) and (state.leave(q, id, 'wait') or state.leave(q, id, 'paused')) then
    ready.put(q, id, tonumber(value), false)
  end
  return true
end

function actions.retry(q)
  local from = state.leave(q, id, 'failed') and 'failed' or state.leave(q, id, 'completed') and 'completed'
  if from then
    local opts = json.object(redis.call('HGET', q.base .. id, 'opts'))
    require('revival').revive(q, id, from, opts.lifo == true, value == '1')
    return true
  end
end

return call.once(function(q)
  if queue.isJob(q.base .. id) and actions[action](q) then
    return { 'ok' }
  end
  return state.refusal(q, id)
end)
