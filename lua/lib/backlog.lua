-- Finding a job in a list, which may be so long that a call can afford to search it only once.
--
-- A place is an index from the front of the queue, which is the tail of the list: -1 is the next job to run.
local queue = require('queue')
local backlog = {}

-- A list of up to SHORT entries is simply searched. Above BISECT_ABOVE, a bisection is cheaper than that.
local SHORT, BISECT_ABOVE = 1000, 10000
-- Jobs that were added in one millisecond have the same timestamp, so a job may be this far from where that puts it.
local SLACK = 300
-- Work is counted in the entries that a search passes, of which BUDGET take Redis about 2 ms.
-- To read an entry into Lua costs as much as to pass READ_COST.
local BUDGET, READ_COST = 100000, 15
-- No job has this id.
local TOMBSTONE = '0:deleted'

local work = 0
-- The stretch of a long list around the last job found: { key, first, length, places, removed }. The jobs of one
-- batch tend to stand together, so the others are then found there.
local nearby

local function timestamp(q, id)
  local stored = redis.pcall('HGET', q.base .. id, 'timestamp')
  return type(stored) == 'string' and tonumber(stored) or 0
end

-- Whether the job at this index of the list was added after id. Automatic ids give the exact order.
local function isNewer(q, key, index, id)
  local other = redis.call('LINDEX', key, index)
  if tonumber(id) and tonumber(other) then
    return tonumber(other) > tonumber(id)
  end
  return timestamp(q, other) > timestamp(q, id)
end

-- Deletes the tombstones that remove has left, in one pass from the nearer end.
local function purge()
  if nearby and nearby.removed > 0 then
    local fromFront = -nearby.first
    local fromBack = redis.call('LLEN', nearby.key) - fromFront
    redis.call('LREM', nearby.key, fromFront < fromBack and -nearby.removed or nearby.removed, TOMBSTONE)
    work = work + math.min(fromFront, fromBack)
  end
  nearby = nil
end

-- Reads the entries between two indexes of the list into nearby.
local function readNearby(key, length, from, to)
  local first = math.max(from, 0)
  local ids, places = redis.call('LRANGE', key, first, to), {}
  for i = 1, #ids do
    places[ids[i]] = first + i - 1 - length
  end
  nearby = { key = key, first = first - length, length = length, places = places, removed = 0 }
  work = work + READ_COST * #ids
end

local function placeNearby(id)
  local place = nearby and nearby.places[id]
  if not place or redis.call('LINDEX', nearby.key, place) == id then
    return place
  end
  -- After a push to the front, the job is still as far from the back as it was.
  return redis.call('LINDEX', nearby.key, place + nearby.length) == id and place + nearby.length
end

-- Reads the entries about where the age of id puts it. It is there unless it has been delayed, retried or moved.
local function bisect(q, key, length, id)
  local newer, older = 0, length - 1
  while older - newer > SLACK do
    local middle = math.floor((newer + older) / 2)
    if isNewer(q, key, middle, id) then
      newer = middle
    else
      older = middle
    end
  end
  readNearby(key, length, newer, older + (tonumber(id) and 0 or SLACK))
end

local function search(q, key, length, id)
  local fromBack = not isNewer(q, key, math.floor(length / 2), id)
  local index = redis.call('LPOS', key, id, 'RANK', fromBack and '1' or '-1')
  work = work + (not index and length or fromBack and index or length - index)
  if index then
    readNearby(key, length, index - SLACK, index + SLACK)
  end
end

-- Tells where in a list to look first: for jobs that a reader has just seen from place to span entries behind it,
-- counted from the front. They may since have come a little nearer.
function backlog.expect(key, place, span)
  local length = queue.probe('LLEN', key)
  if length > SHORT then
    readNearby(key, length, length - 1 - place - span, math.max(0, length - 1 - place + 2 * SLACK))
  end
end

function backlog.isOverBudget(passed)
  return passed >= BUDGET
end

-- Whether the call can afford to look for id. If not, it leaves this job and those after it to the next call.
function backlog.canAfford(id)
  return work < BUDGET or placeNearby(id)
end

-- Whether the list at key holds id.
function backlog.holds(q, key, id)
  if nearby and nearby.key == key and placeNearby(id) then
    return true
  end
  local length = queue.probe('LLEN', key)
  if length <= SHORT then
    work = work + length
    return length > 0 and redis.call('LPOS', key, id)
  end
  purge()
  length = redis.call('LLEN', key)
  if length > BISECT_ABOVE then
    bisect(q, key, length, id)
  end
  if length > 0 and not placeNearby(id) then
    search(q, key, length, id)
  end
  return placeNearby(id)
end

-- holds, for a job that is nowhere else. A long list is not searched, and is taken to hold it.
function backlog.mayHold(_, key, id)
  local length = queue.probe('LLEN', key)
  return length > SHORT or length > 0 and redis.call('LPOS', key, id)
end

-- Takes out of the list at key an id that holds has just found there.
function backlog.remove(q, key, id)
  local place = nearby and nearby.key == key and placeNearby(id)
  if place then
    redis.call('LSET', key, place, TOMBSTONE)
    nearby.removed = nearby.removed + 1
    queue.later(q, purge)
  else
    redis.call('LREM', key, '-1', id)
  end
end

-- Takes the entries at the given indexes out of the list at key. They are near its front.
function backlog.removeAt(key, indexes)
  for i = 1, #indexes do
    redis.call('LSET', key, indexes[i], TOMBSTONE)
  end
  if #indexes > 0 then
    redis.call('LREM', key, -#indexes, TOMBSTONE)
  end
end

return backlog
