-- Deleting jobs.
local hashes = require('hashes')
local queue = require('queue')
local removal = {}

function removal.delete(key)
  queue.each('UNLINK', nil, hashes.gather({}, key))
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
