-- Removes jobs, given as (queue's key prefix, id) pairs, and replies for each 'ok' or why not. mode is
--   'job'         the job alone; a parent that waited only for it becomes ready
--   'leaf'        the same, but a job that has children is answered 'children'
--   'descendant'  part of a tree that is going as a whole: its parent is left waiting
--   'pending'     only if it has yet to be claimed
local call = require('call')
local queue = require('queue')
local removal = require('removal')
local state = require('state')

local mode = call.args(1)
local targets = call.rest()

local function remove(q, id)
  local key = q.base .. id
  if redis.call('EXISTS', key .. ':lock') == 1 then
    return 'locked'
  elseif removal.isCurrentIteration(q, id) then
    return 'scheduled'
  elseif mode == 'leaf' and redis.call('EXISTS', key .. ':dependencies', key .. ':processed', key .. ':failed',
    key .. ':unsuccessful') > 0 then
    return 'children'
  elseif mode == 'pending' and redis.pcall('HEXISTS', key, 'finishedOn') == 1 then
    return 'locked'
  end
  local container = state.take(q, id)
  if container == 'unknown' and not queue.isJob(key) then
    return 'missing'
  end
  removal.discard(q, { id }, mode ~= 'descendant' and 'soft')
  removal.announce(q, id, container)
  return 'ok'
end

return call.once(function()
  local reply = {}
  for i = 1, #targets, 2 do
    reply[#reply + 1] = remove(queue.open(targets[i]), targets[i + 1])
  end
  return reply
end)
