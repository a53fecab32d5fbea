-- Deleting jobs.
local hashes = require('hashes')
local queue = require('queue')
local removal = {}

-- How many fields every job has.
local BARE = 6

function removal.delete(key)
  redis.call('UNLINK', key, hashes.parts(key))
end

-- Deletes jobs that have left their container, and undoes their ties to deduplication ids and to parents.
-- detach is 'soft' or 'hard' (see parents.detach), or false to leave parents alone.
function removal.discard(q, ids, detach)
  local keys, bare = {}, true
  for i = 1, #ids do
    local key = q.base .. ids[i]
    -- A job with no more fields has no ties. After one with more, the rest are likely to have more too.
    bare = bare and redis.call('HLEN', key) == BARE
    local deid = not bare and redis.call('HGET', key, 'deid')
    local parentKey = not bare and detach and redis.call('HGET', key, 'parentKey')
    if deid then
      require('deduplication').forget(q, ids[i], deid)
    end
    if parentKey then
      require('parents').detach(q, key, parentKey, detach == 'hard')
    end
    hashes.deleteParts(key)
    keys[i] = key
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
