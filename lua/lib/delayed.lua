-- Jobs that wait for a time. A score is the due millisecond times 4096, plus the job's place in that millisecond.
local clock = require('clock')
local queue = require('queue')
local ready = require('ready')
local delayed = {}

local PLACES = 4096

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

function delayed.enter(q, id, due)
  local key, lowest = q.base .. 'delayed', due * PLACES
  local highest = lowest + PLACES - 1
  if q.lastDue ~= due then
    local taken = redis.call('ZREVRANGEBYSCORE', key, highest, lowest, 'WITHSCORES', 'LIMIT', '0', '1')[2]
    q.lastDue, q.lastDueText, q.nextScore = due, clock.format(due), taken and taken + 1 or lowest
    queue.later(q, settle)
  end
  redis.call('ZADD', key, clock.format(math.min(q.nextScore, highest)), id)
  q.nextScore = q.nextScore + 1
  queue.emit(q, 'delayed', 'jobId', id, 'delay', q.lastDueText)
end

-- Sets a stored job to wait for delay milliseconds from now.
function delayed.postpone(q, id, delay)
  redis.call('HSET', q.base .. id, 'delay', delay)
  delayed.enter(q, id, clock.ceiling + tonumber(delay))
end

-- Makes ready a job that has been taken out of the delayed set.
function delayed.promote(q, id)
  local priority = ready.priorityOf(q, id)
  -- A job without a hash gets no stub of one: the claim reports it.
  if priority ~= 0 or redis.pcall('HEXISTS', q.base .. id, 'data') == 1 then
    redis.call('HSET', q.base .. id, 'delay', '0')
  end
  ready.enter(q, id, priority, false, 'delayed')
end

-- Promotes the first limit jobs whose score is at most highest, and returns how many there were.
function delayed.promoteUpTo(q, highest, limit)
  local ids = redis.call('ZRANGEBYSCORE', q.base .. 'delayed', '-inf', highest, 'LIMIT', '0', limit)
  if #ids > 0 then
    redis.call('ZREMRANGEBYRANK', q.base .. 'delayed', '0', #ids - 1)
  end
  for i = 1, #ids do
    delayed.promote(q, ids[i])
  end
  return #ids
end

function delayed.promoteDue(q)
  if not q.promoted then
    q.promoted = true
    delayed.promoteUpTo(q, (clock.now + 1) * PLACES - 1, '400')
  end
end

return delayed
