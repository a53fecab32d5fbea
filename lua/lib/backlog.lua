-- Finding a job in a waiting list, which may be far too long to search for every question.
local backlog = {}

-- Up to these lengths a list is simply searched: by mayHold and remove, and by holds, whose bisection costs more.
local PRESUME_ABOVE, BISECT_ABOVE = 1000, 10000
-- Jobs that were added in one millisecond have the same timestamp, so a job may be this far from where that puts it.
local SLACK = 300

local function timestamp(q, id)
  local stored = redis.pcall('HGET', q.base .. id, 'timestamp')
  return type(stored) == 'string' and tonumber(stored) or 0
end

-- Whether the job at this place in the list was added after id. Automatic ids give the exact order.
local function isNewer(q, key, place, id)
  local other = redis.call('LINDEX', key, place)
  if tonumber(id) and tonumber(other) then
    return tonumber(other) > tonumber(id)
  end
  return timestamp(q, other) > timestamp(q, id)
end

-- Whether id stands about where its age puts it, as it does unless it has been delayed, retried or moved.
local function isInOrder(q, key, length, id)
  local newer, older = 0, length - 1
  while older - newer > SLACK do
    local middle = math.floor((newer + older) / 2)
    if isNewer(q, key, middle, id) then
      newer = middle
    else
      older = middle
    end
  end
  for _, other in ipairs(redis.call('LRANGE', key, newer, older + (tonumber(id) and 0 or SLACK))) do
    if other == id then
      return true
    end
  end
  return false
end

-- Whether the list at key holds id.
function backlog.holds(q, key, id)
  local length = redis.call('LLEN', key)
  return length > BISECT_ABOVE and isInOrder(q, key, length, id) or length > 0 and redis.call('LPOS', key, id)
end

-- Takes id out of the list at key, and returns whether it was there. Redis searches from the end that is likely nearer.
function backlog.remove(q, key, id)
  local length = redis.call('LLEN', key)
  local fromBack = length > PRESUME_ABOVE and not isNewer(q, key, math.floor(length / 2), id)
  -- The back of the queue is the head of the list.
  return redis.call('LREM', key, fromBack and '1' or '-1', id) == 1
end

-- The timestamp at the front of each list, or false for a short one.
local fronts = {}

-- holds, for a job that is nowhere else. It is taken to be in a long list that has yet to get to jobs as new.
function backlog.mayHold(q, key, id)
  if fronts[key] == nil then
    fronts[key] = redis.call('LLEN', key) > PRESUME_ABOVE and timestamp(q, redis.call('LINDEX', key, '-1'))
  end
  return fronts[key] and timestamp(q, id) >= fronts[key] or redis.call('LPOS', key, id)
end

return backlog
