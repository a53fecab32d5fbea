-- Deleting jobs.
local hashes = require('hashes')
local queue = require('queue')
local removal = {}

function removal.delete(key)
  redis.call('UNLINK', key, hashes.parts(key))
end

-- For a job that is about to be deleted or to leave the queue.
function removal.ungroup(q, id)
  if q.groups then
    require('lines').forget(q, id)
  end
end

-- Undoes the links of a job that is about to be deleted: to its deduplication id, its parent and its group. how is
--   'named'   someone has named this job, so its parent does without it
--   'bulk'    it goes along with others, which counts as its failure
--   'spare'   the same, but if its parent or its group waits for it, nothing is changed and the result is true
--   'tree'    its parent is going too
-- After an error nothing has changed.
function removal.unlink(q, id, how)
  if q.groups and require('slots').halts(q, id) and how == 'spare' then
    return true
  end
  local key = q.base .. id
  -- A key that is no hash has no links.
  local links = redis.pcall('HMGET', key, 'deid', 'parentKey')
  local deid, parentKey = links[1], how ~= 'tree' and links[2]
  if parentKey and how == 'named' then
    require('children').detach(q, key, parentKey)
  elseif parentKey and how == 'spare' and require('children').isAwaited(key, parentKey) then
    return true
  elseif parentKey then
    require('children').deleted(q, key, parentKey)
  end
  if deid then
    require('deduplication').forget(q, id, deid)
  end
  removal.ungroup(q, id)
  return false
end

function removal.announce(q, id, container)
  queue.emit(q, 'removed', 'jobId', id, 'prev', container == 'filed' and require('ready').WAIT or container)
end

-- Deletes a job that has just been found in container, and announces that. how and the result are those of unlink.
function removal.remove(q, id, container, how)
  if removal.unlink(q, id, how) then
    return true
  end
  require('state').leave(q, id, container)
  removal.delete(q.base .. id)
  removal.announce(q, id, container)
  return false
end

-- Whether this is the job whose claim will create a scheduler's next one.
function removal.isCurrentIteration(q, id)
  local millis = string.match(id, '^repeat:.*:(%d+)$')
  local stored = millis and redis.call('HMGET', q.base .. id, 'rjk', 'finishedOn', 'ats', 'opts')
  local score = stored and stored[1] and not stored[2] and queue.probe('ZSCORE', q.base .. 'repeat', stored[1])
  if not score or score + 0 ~= tonumber(millis) then
    return false
  end
  -- The last run of a schedule stays the newest, also while it waits for a retry.
  local json = require('json')
  local plan = stored[3] and json.object(stored[4])['repeat']
  return not (type(plan) == 'table' and type(plan.limit) == 'number' and json.number(plan.count) >= plan.limit)
end

return removal
