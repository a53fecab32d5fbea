-- Jobs that can be claimed, and the signal that wakes a worker for them. No other module names these keys.
--
-- Jobs of priority 0 are in a list, whose front is its tail: wait, or while the queue is paused, mostly paused.
-- The others are in a sorted set, and run after them.
local clock = require('clock')
local notices = require('notices')
local queue = require('queue')
local ready = {}

ready.WAIT = 'wait'
ready.PAUSED = 'paused'
ready.RANKED = 'prioritized'

local WAIT, PAUSED, RANKED = ready.WAIT, ready.PAUSED, ready.RANKED
local COUNTER, SIGNAL = 'pc', 'marker'
-- A score in the sorted set is the priority times this, plus the counter.
local PRIORITY_STEP = 4294967296
-- How many ids one call moves between the two lists.
local JOIN_STEP = 1000

function ready.isList(container)
  return container == WAIT or container == PAUSED
end

function ready.isContainer(container)
  return container == RANKED or ready.isList(container)
end

-- Entering

-- BullMQ 5 renames one list over the other on pause and resume, so never be the one who fills both.
local function chooseList(q)
  local wait = q.base .. WAIT
  if not q.paused then
    return wait
  end
  local paused = q.base .. PAUSED
  if redis.call('EXISTS', paused) == 1 then
    return paused
  elseif redis.call('EXISTS', wait) == 1 or redis.call('HEXISTS', q.base .. 'meta', 'pausedInPlace') == 1 then
    return wait
  end
  return paused
end

-- Raises an error unless a job of this priority can be placed. Most writes are put off, and must then not fail.
function ready.check(q, priority)
  if priority == 0 and not q.readyList then
    local list = chooseList(q)
    queue.probe('LLEN', list)
    q.readyList = list
  elseif priority ~= 0 and not q.canRank then
    queue.probe('ZCARD', q.base .. RANKED)
    queue.probe('STRLEN', q.base .. COUNTER)
    q.canRank = true
  end
end

local function flushRanked(q, entries)
  local count, format = #entries / 2, require('numbers').format
  local before = redis.call('INCRBY', q.base .. COUNTER, format(count)) - count
  for i = 1, count do
    entries[2 * i - 1] = format(entries[2 * i - 1] * PRIORITY_STEP + (before + i) % PRIORITY_STEP)
  end
  queue.each('ZADD', q.base .. RANKED, entries)
end

-- Writes the ids that put has gathered. Whoever reads the containers calls this first.
function ready.flush(q)
  if q.unlisted then
    queue.each('LPUSH', q.readyList, q.unlisted)
    q.unlisted = false
  end
  if q.unranked then
    flushRanked(q, q.unranked)
    q.unranked = nil
  end
end

local function flushAndSignal(q)
  ready.flush(q)
  if not (q.paused or q.concurrency and (notices.optional('LLEN', q.base .. 'active') or 0) >= q.concurrency) then
    notices.optional('ZADD', q.base .. SIGNAL, '0', '0')
  end
end

-- Wakes an idle worker when the call ends, unless it could claim nothing.
function ready.signal(q)
  queue.later(q, flushAndSignal)
end

-- Tells an idle worker when the next delayed job is due.
function ready.signalAt(q, due)
  notices.optional('ZADD', q.base .. SIGNAL, due, '1')
end

-- Places a job behind the others of its priority, or with front, ahead of them.
function ready.put(q, id, priority, front)
  ready.check(q, priority)
  if priority == 0 and front then
    redis.call('RPUSH', q.readyList, id)
  elseif priority == 0 then
    local ids = q.unlisted or queue.list()
    ids[#ids + 1] = id
    q.unlisted = ids
  elseif front then
    redis.call('ZADD', q.base .. RANKED, priority * PRIORITY_STEP, id)
  else
    local entries = q.unranked or {}
    entries[#entries + 1] = priority
    entries[#entries + 1] = id
    q.unranked = entries
  end
  ready.signal(q)
end

-- put, with the event. prev is the state that the job leaves, if any.
function ready.enter(q, id, priority, front, prev)
  ready.put(q, id, priority, front)
  if prev then
    queue.emit(q, 'waiting', 'jobId', id, 'prev', prev)
  else
    queue.emit(q, 'waiting', 'jobId', id)
  end
end

-- enter, for a job that comes from the state prev. Its hash records the time, by which health checks tell how long
-- it has waited, and gets any further fields and values that are given.
function ready.reenter(q, id, priority, front, prev, ...)
  ready.check(q, priority)
  redis.call('HSET', q.base .. id, 'readyAt', clock.text, ...)
  ready.enter(q, id, priority, front, prev)
end

-- A priority field as a number.
function ready.parsePriority(stored)
  if stored == '0' then
    return 0
  end
  local priority = stored and tonumber(stored) or 0
  -- Anything else, NaN included, would be refused as a score.
  return priority > -PRIORITY_STEP and priority < PRIORITY_STEP and priority or 0
end

-- The priority of the job at key, and whether it has one stored.
function ready.priorityOf(key)
  local priority = redis.pcall('HGET', key, 'priority')
  local stored = type(priority) == 'string'
  return ready.parsePriority(stored and priority), stored
end

-- Leaving

-- Offers claim.room jobs, front first, to start(q, ids, claim), which lowers claim.room and returns how many of the ids
-- it has used. Returns whether no ready job is left.
function ready.take(q, claim, start)
  ready.flush(q)
  local wait, asked = q.base .. WAIT, claim.room
  local ids = queue.probe('RPOP', wait, string.format('%d', asked))
  if ids and ids[1] then
    local used = start(q, ids, claim)
    for i = #ids, used + 1, -1 do
      redis.call('RPUSH', wait, ids[i])
    end
    if used < #ids or #ids == asked then
      return false
    end
  end

  local ranked, room = q.base .. RANKED, claim.room
  -- An error here would keep the jobs that have just been claimed from being counted against a rate limit.
  ids = notices.optional('ZRANGE', ranked, '0', string.format('%d', room - 1))
  if not ids then
    return true
  elseif #ids == 0 then
    if room == asked then
      redis.call('DEL', q.base .. COUNTER)
    end
    return true
  end
  local used = start(q, ids, claim)
  if used > 0 then
    redis.call('ZREMRANGEBYRANK', ranked, '0', string.format('%d', used - 1))
  end
  return used == #ids and used < room
end

-- Reading

-- The list in which holds(q, key, id) finds the job, or false.
function ready.listOf(q, id, holds)
  return holds(q, q.base .. WAIT, id) and WAIT or holds(q, q.base .. PAUSED, id) and PAUSED or false
end

-- Where a search finds the jobs of a container, or nil for nowhere. A pause renames wait, also in the middle of a
-- search. So wait stands for whichever list there is, and paused counts only while there are both.
function ready.searchedAs(base, container)
  if not ready.isList(container) or redis.call('EXISTS', base .. WAIT) == 1 then
    return container
  end
  return container == WAIT and PAUSED or nil
end

function ready.hasAny(q)
  ready.flush(q)
  return redis.call('EXISTS', q.base .. WAIT, q.base .. PAUSED, q.base .. RANKED) > 0
end

-- Whether no job is ready, here or in a group's line.
function ready.isEmpty(q)
  return not ready.hasAny(q) and not (q.groups and require('delayed').countFiled(q) > 0)
end

function ready.countByPriority(q, priority)
  if priority == 0 then
    return redis.call('LLEN', q.base .. WAIT) + redis.call('LLEN', q.base .. PAUSED)
  end
  local lowest = priority * PRIORITY_STEP
  return redis.call('ZCOUNT', q.base .. RANKED, lowest, lowest + PRIORITY_STEP - 1)
end

-- The first prioritized job whose score is at least lowest, and the score from which to look for the next such job.
function ready.frontFrom(q, lowest)
  local first = redis.call('ZRANGEBYSCORE', q.base .. RANKED, lowest, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
  if not first[1] then
    return nil
  end
  local score = first[2] + 0
  -- Jobs that were handed back have the lowest score of their priority, and the older ones stand behind them.
  local place = score % PRIORITY_STEP
  return first[1], place == 0 and score + 1 or score - place + PRIORITY_STEP
end

-- Pausing

-- Joins the two lists into target, in which the ids of the paused list come first. Returns whether it is done.
local function join(q, target)
  local wait, paused = q.base .. WAIT, q.base .. PAUSED
  local source = target == WAIT and paused or wait
  if redis.call('EXISTS', source) == 0 or redis.call('RENAMENX', source, q.base .. target) == 1 then
    return true
  elseif target == WAIT then
    queue.each('RPUSH', wait, redis.call('LPOP', paused, JOIN_STEP))
  else
    queue.each('LPUSH', paused, redis.call('RPOP', wait, JOIN_STEP))
  end
  return redis.call('EXISTS', source) == 0
end

local function checkLists(q)
  queue.probe('LLEN', q.base .. WAIT)
  queue.probe('LLEN', q.base .. PAUSED)
end

-- Stops claims. Unless inPlace, it also moves some ids to the paused list. Returns whether it is done.
function ready.pause(q, inPlace)
  checkLists(q)
  redis.call('HSET', q.base .. 'meta', 'paused', '1')
  redis.call('DEL', q.base .. SIGNAL)
  if inPlace then
    redis.call('HSET', q.base .. 'meta', 'pausedInPlace', '1')
    return true
  end
  redis.call('HDEL', q.base .. 'meta', 'pausedInPlace')
  return join(q, PAUSED)
end

-- Moves some ids back, and once all are, allows claims. Returns whether it is done.
function ready.resume(q)
  checkLists(q)
  if not join(q, WAIT) then
    return false
  end
  redis.call('HDEL', q.base .. 'meta', 'paused', 'pausedInPlace')
  q.paused = false
  return true
end

return ready
