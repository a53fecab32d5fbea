-- Going through a container a page at a time, while jobs come and go.
local state = require('state')
local cursors = {}

local base = KEYS[1]

-- How far findAgain looks before it searches.
local NEARBY = 2000

-- What changes when a job leaves a list and comes back to its end.
local function markOf(id)
  local stored = redis.pcall('HMGET', base .. id, 'ats', 'readyAt', 'timestamp')
  return (stored[1] or '') .. '/' .. (stored[2] or '') .. '/' .. (stored[3] or '')
end

-- What entries takes as the place of an anchor, which it has given with this index or score.
function cursors.placeOf(container, anchor, place)
  return state.isList(container) and place .. '/' .. markOf(anchor) or place
end

-- How far from the front of a list anchor now is, or 0 if it has left its place.
local function findAgain(key, anchor, seenAt)
  local index, mark = string.match(seenAt, '^(%d+)/(.*)$')
  if mark ~= markOf(anchor) then
    return 0
  end
  local place = tonumber(index)
  if redis.call('LINDEX', key, -place - 1) == anchor then
    return place
  end
  -- Claims and removals have mostly brought it a little nearer, so that is tried before a search of the whole list.
  local nearest = math.max(0, place - NEARBY)
  local nearby = redis.call('LRANGE', key, -place - 1, -nearest - 1)
  for i = 1, #nearby do
    if nearby[i] == anchor then
      return nearest + #nearby - i
    end
  end
  local found = redis.call('LPOS', key, anchor, 'RANK', '-1')
  return found and redis.call('LLEN', key) - 1 - found or 0
end

-- The next count + 1 ids of a list, front first, from the one called anchor.
local function listPage(key, count, anchor, place)
  place = anchor ~= '' and findAgain(key, anchor, place) or 0
  local tail, entries = redis.call('LRANGE', key, -place - count - 1, -place - 1), {}
  for i = 1, #tail do
    entries[2 * i - 1], entries[2 * i] = tail[#tail + 1 - i], place + i - 1
  end
  return entries
end

-- The same for a sorted set, in which anchor was last seen with the given score.
local function setPage(key, count, anchor, score, descending)
  local rank = anchor == '' and 0 or redis.call(descending and 'ZREVRANK' or 'ZRANK', key, anchor)
  if not rank or anchor ~= '' and redis.call('ZSCORE', key, anchor) + 0 ~= score + 0 then
    rank = descending and redis.call('ZCOUNT', key, '(' .. score, '+inf')
      or redis.call('ZCOUNT', key, '-inf', '(' .. score)
  end
  return redis.call(descending and 'ZREVRANGE' or 'ZRANGE', key, rank, rank + count, 'WITHSCORES')
end

-- setPage for the part of the delayed set that is the container 'delayed' or 'filed'.
local function delayedPage(container, count, anchor, score)
  local delayed, key = require('delayed'), base .. 'delayed'
  if container == 'filed' and anchor == '' then
    return redis.call('ZRANGEBYSCORE', key, delayed.FILED_FROM, '+inf', 'WITHSCORES', 'LIMIT', '0', count + 1)
  end
  local entries = setPage(key, count, anchor, score, false)
  while container == 'delayed' and entries[1] and delayed.isFiled(entries[#entries]) do
    entries[#entries] = nil
    entries[#entries] = nil
  end
  return entries
end

-- Up to count + 1 pairs of an id and its index or score. The first is anchor, whose place is from placeOf, or with
-- the anchor '', the first of all. descending is for the sets other than delayed.
function cursors.entries(container, count, anchor, place, descending)
  if container == 'delayed' or container == 'filed' then
    return delayedPage(container, count, anchor, place)
  elseif state.isList(container) then
    return listPage(base .. container, count, anchor, place)
  end
  return setPage(base .. container, count, anchor, place, descending)
end

return cursors
