-- Removes jobs, given as (queue's key prefix, id, key of the parent or ''). It replies for each 'ok' or why not, and
-- ends early if it cannot afford to look for the next. mode is
--   'job'         the job alone; a parent that waited only for it becomes ready
--   'leaf'        the same, but a job that has children is answered 'children'
--   'descendant'  part of a tree that is going as a whole: its parent is left waiting
--   'pending'     only if it has yet to be claimed
local backlog = require('backlog')
local call = require('call')
local notices = require('notices')
local queue = require('queue')
local removal = require('removal')
local state = require('state')

local mode = call.args(1)
local targets = call.rest()

local function remove(base, id, parentKey)
  local q, key = queue.open(base), base .. id
  if queue.probe('GET', key .. ':lock') then
    return 'locked'
  elseif removal.isCurrentIteration(q, id) then
    return 'scheduled'
  elseif mode == 'leaf' and redis.call('EXISTS', require('hashes').childRecords(key)) > 0 then
    return 'children'
  elseif mode == 'pending' and redis.pcall('HEXISTS', key, 'finishedOn') == 1 then
    return 'locked'
  end
  -- A child that has completed is often gone, and is not worth a search.
  local exists = queue.probe('EXISTS', key) == 1
  local container = (exists or parentKey == '') and state.of(q, id) or 'unknown'
  if not exists and mode == 'pending' and parentKey ~= '' then
    -- The child has vanished, so only its parent still knows of it.
    return require('children').detach(q, key, parentKey) and 'ok' or 'missing'
  elseif container == 'unknown' and not queue.isJob(key) then
    return 'missing'
  end
  removal.remove(q, id, container, mode == 'descendant' and 'tree' or 'named')
  return 'ok'
end

return call.once(function()
  local reply = {}
  for i = 1, #targets, 3 do
    if not backlog.canAfford(targets[i + 1]) then
      break
    end
    local done, answer = pcall(remove, targets[i], targets[i + 1], targets[i + 2])
    reply[#reply + 1] = done and answer or '!' .. notices.describe(answer)
  end
  return reply
end)
