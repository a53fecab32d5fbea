-- Does 'retry', 'promote', 'cancel' or 'remove' to jobs that a search has found in one container. Each is given as
-- (id, stamp, the ending for a cancel). It replies for each 'ok', 'changed' or why not, and ends early if it cannot
-- afford to look for the next. stampData says that the stamps cover the data. In a list, the first job was place ids
-- from the front, and the last was span ids behind it.
local backlog = require('backlog')
local call = require('call')
local notices = require('notices')
local queue = require('queue')
local stamps = require('stamps')
local state = require('state')

local action, foundIn, stampData, inboxPrefix, place, span = call.args(6)
local targets = call.rest()

local actions = {}

function actions.retry(q, id, container)
  require('rerun').retry(q, id, container, false)
  return 'ok'
end

function actions.promote(q, id, container)
  require('delayed').promote(q, id)
  state.leave(q, id, container)
  return 'ok'
end

function actions.cancel(q, id, container, endingText)
  local outcome = require('cancelling').stop(q, id, container, endingText, inboxPrefix)
  return outcome == 'scheduled' and outcome or 'ok'
end

-- Nobody has named the job, so it goes as in a clean, and its parent does not take it for a success.
function actions.remove(q, id, container)
  local removal = require('removal')
  if queue.probe('GET', q.base .. id .. ':lock') then
    return 'locked'
  elseif removal.isCurrentIteration(q, id) then
    return 'scheduled'
  end
  local isFinished = container == 'completed' or container == 'failed'
  return removal.remove(q, id, container, isFinished and 'spare' or 'bulk') and 'spared' or 'ok'
end

local function apply(q, id, stamp, endingText)
  local key = q.base .. id
  if not queue.isJob(key) or stamps.of(key, stampData == '1') ~= stamp then
    return 'changed'
  end
  -- A pause, or filing into a group, moves a ready job and leaves it as it was.
  local container = state.of(q, id)
  if container ~= foundIn and not (state.isReady(container) and state.isReady(foundIn)) then
    return 'changed'
  end
  return actions[action](q, id, container, endingText)
end

return call.once(function(q)
  local reply = {}
  if require('ready').isList(foundIn) then
    local list = require('ready').searchedAs(q.base, foundIn) or foundIn
    -- After an error, each job's own search meets it again.
    pcall(backlog.expect, q.base .. list, tonumber(place), tonumber(span))
  end
  for i = 1, #targets, 3 do
    if not backlog.canAfford(targets[i]) then
      break
    end
    local done, answer = pcall(apply, q, targets[i], targets[i + 1], targets[i + 2])
    reply[#reply + 1] = done and answer or '!' .. notices.describe(answer)
  end
  return reply
end)
