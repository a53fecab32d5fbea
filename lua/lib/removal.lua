-- Deleting jobs.
local hashes = require('hashes')
local queue = require('queue')
local removal = {}

function removal.delete(key)
  queue.each('UNLINK', nil, hashes.gather({}, key))
end

-- Deletes jobs that have left their container, and undoes their ties to deduplication ids and to parents.
-- detach is 'soft' or 'hard' (see parents.detach), or false to leave parents alone.
function removal.discard(q, ids, detach)
  local keys = {}
  for i = 1, #ids do
    local key = q.base .. ids[i]
    local ties = redis.call('HMGET', key, 'deid', 'parentKey')
    if ties[1] then
      require('deduplication').forget(q, ids[i], ties[1])
    end
    if ties[2] and detach then
      local parents = require('parents')
      parents.detach(q, key, parents.link(ties[2], redis.call('HGET', key, 'parent')), detach == 'hard')
    end
    hashes.gather(keys, key)
  end
  queue.each('UNLINK', nil, keys)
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
