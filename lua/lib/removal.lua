-- Deleting jobs.
local queue = require('queue')
local removal = {}

-- Appends to keys those that make up the job at key. A job that has just completed has no pending or failed
-- children, so with completed, those two sets are left out.
function removal.gather(keys, key, completed)
  local n = #keys
  keys[n + 1], keys[n + 2], keys[n + 3], keys[n + 4] = key, key .. ':logs', key .. ':processed', key .. ':failed'
  if not completed then
    keys[n + 5], keys[n + 6] = key .. ':dependencies', key .. ':unsuccessful'
  end
  return keys
end

function removal.delete(key)
  queue.each('UNLINK', nil, removal.gather({}, key))
end

-- Deletes a job that has left its container, and undoes its ties to a deduplication id and to a parent.
-- detach is 'soft' or 'hard' (see parents.detach), or false to leave the parent alone.
function removal.discard(q, id, detach)
  local key = q.base .. id
  local ties = redis.call('HMGET', key, 'deid', 'parentKey', 'parent')
  if ties[1] then
    require('deduplication').forget(q, id, ties[1])
  end
  if ties[2] and detach then
    local parents = require('parents')
    parents.detach(q, key, parents.link(ties[2], ties[3]), detach == 'hard')
  end
  removal.delete(key)
end

function removal.announce(q, id, container)
  queue.emit(q, 'removed', 'jobId', id, 'prev', container)
end

-- Whether this is the job whose claim will create a scheduler's next one.
function removal.isCurrentIteration(q, id)
  local millis = string.match(id, '^repeat:.*:(%d+)$')
  local scheduler = millis and redis.call('HGET', q.base .. id, 'rjk')
  local score = scheduler and redis.call('ZSCORE', q.base .. 'repeat', scheduler)
  return score and score + 0 == tonumber(millis)
end

return removal
