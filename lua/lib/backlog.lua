-- Finding a job in a waiting list, which may be far too long to search for every question.
local backlog = {}

-- Up to these lengths a list is simply searched: by mayHold, and by holds, whose bisection costs more.
local PRESUME_ABOVE, BISECT_ABOVE = 1000, 10000
-- Jobs that were added in one millisecond have the same timestamp, so a job may be this far from where that puts it.
local SLACK = 300

local function timestamp(q, id)
  local stored = redis.pcall('HGET', q.base .. id, 'timestamp')
  return type(stored) == 'string' and tonumber(stored) or 0
end

-- Whether id stands about where its age puts it, as it does unless it has been delayed, retried or moved.
local function isInOrder(q, key, length, id)
  local number, created, newer, older = tonumber(id), timestamp(q, id), 0, length - 1
  -- Automatic ids give the exact order.
  local function isNewer(other)
    if number and tonumber(other) then
      return tonumber(other) > number
    end
    return timestamp(q, other) > created
  end
  while older - newer > SLACK do
    local middle = math.floor((newer + older) / 2)
    if isNewer(redis.call('LINDEX', key, middle)) then
      newer = middle
    else
      older = middle
    end
  end
  for _, other in ipairs(redis.call('LRANGE', key, newer, older + (number and 0 or SLACK))) do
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
