-- Jobs that wait for a time. A score is the due millisecond times 4096, plus the job's place in that millisecond.
local millis = require('millis')
local numbers = require('numbers')
local queue = require('queue')
local ready = require('ready')
local delayed = {}

local PLACES = 4096
local format = numbers.format

local function firstScore(q)
  local first = redis.call('ZRANGE', q.base .. 'delayed', '0', '0', 'WITHSCORES')[2]
  -- Not tonumber, which miniredis cannot apply to "2e+12".
  return first and first + 0
end

-- When the next job is due, or nil.
function delayed.nextDue(q)
  local score = firstScore(q)
  return score and math.floor(score / PLACES)
end

local function settle(q)
  local score = firstScore(q)
  if score then
    redis.call('ZADD', q.base .. 'marker', score / PLACES, '1')
  end
end

-- Tells an idle worker, when the call ends, of the next due time.
function delayed.signal(q)
  queue.later(q, settle)
end

local lastCreated, lastCreatedText

-- The timestamp, as text, of a job that was made age milliseconds ago, and its due time if it has a delay.
function delayed.times(age, delay)
  local created = age and millis.ceiling - age or millis.ceiling
  if created ~= lastCreated then
    lastCreated, lastCreatedText = created, format(created)
  end
  return lastCreatedText, delay and created + delay
end

-- The first free score from lowest on, as a number and as text. Mostly none is taken, and counting is cheaper.
local function freeScore(key, lowest)
  local from, to = format(lowest), format(lowest + PLACES - 1)
  if redis.call('ZCOUNT', key, from, to) == 0 then
    return lowest, from
  end
  return redis.call('ZREVRANGEBYSCORE', key, to, from, 'WITHSCORES', 'LIMIT', '0', '1')[2] + 1
end

function delayed.enter(q, id, due)
  local key, lowest, score, text = q.base .. 'delayed', due * PLACES, q.nextScore, nil
  if q.lastDue ~= due then
    score, text = freeScore(key, lowest)
    q.lastDue, q.lastDueText = due, format(due)
    queue.later(q, settle)
  end
  redis.call('ZADD', key, text or format(math.min(score, lowest + PLACES - 1)), id)
  q.nextScore = score + 1
  queue.emit(q, 'delayed', 'jobId', id, 'delay', q.lastDueText)
end

-- Sets a stored job to wait for delay milliseconds from now.
function delayed.postpone(q, id, delay)
  redis.call('HSET', q.base .. id, 'delay', delay)
  delayed.enter(q, id, millis.ceiling + delay)
end

-- Makes ready a job that has been taken out of the delayed set.
function delayed.promote(q, id)
  local key = q.base .. id
  local priority, stored = ready.priorityOf(key)
  -- A job without a hash gets no stub of one: the claim reports it.
  if stored or redis.pcall('HEXISTS', key, 'data') == 1 then
    redis.call('HSET', key, 'delay', '0')
  end
  ready.enter(q, id, priority, false, 'delayed')
end

-- Promotes the first limit jobs whose score is at most highest, and returns how many there were.
function delayed.promoteUpTo(q, highest, limit)
  local ids = redis.call('ZRANGEBYSCORE', q.base .. 'delayed', '-inf', highest, 'LIMIT', '0', limit)
  if #ids > 0 then
    redis.call('ZREMRANGEBYRANK', q.base .. 'delayed', '0', format(#ids - 1))
  end
  for i = 1, #ids do
    delayed.promote(q, ids[i])
  end
  return #ids
end

function delayed.promoteDue(q)
  if not q.promoted then
    q.promoted = true
    delayed.promoteUpTo(q, format((millis.now + 1) * PLACES - 1), '400')
  end
end

return delayed
