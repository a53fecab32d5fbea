-- A worker's whole turn: it ends some attempts, then claims as many jobs as it has room for.
--
-- Replies with the time; what to do next ('more', 'idle' or 'limited') and in how many microseconds (-1 for no
-- known time); the number of notes and (position, note) for each attempt that did not end as asked; and the
-- claimed jobs, as active.describe gives them.
local active = require('active')
local call = require('call')
local clock = require('clock')
local limiter = require('limiter')
local queue = require('queue')
local ready = require('ready')

local count, room, token, lockMs, workerName, rateMax, rateMs = call.args(7)
count, room = tonumber(count), tonumber(room)

-- The attempts to end. An ending is as finished.enter takes it, and its to may also be 'retry', 'delayed', 'ready'
-- or 'children': see wire.Ending.
local function readAttempts(q)
  local ids, tokens, endings, values, traces, keys, locks = {}, {}, {}, {}, {}, {}, {}
  local lastText, lastEnding
  for i = 1, count do
    local id, held, endingText, value = call.args(4)
    if endingText ~= lastText then
      lastText, lastEnding = endingText, cjson.decode(endingText)
    end
    ids[i], tokens[i], endings[i], values[i] = id, held, lastEnding, value
    if lastEnding.traced then
      traces[i] = call.args(1)
    end
    keys[i] = q.base .. id
    locks[i] = keys[i] .. ':lock'
  end
  return ids, tokens, endings, values, traces, keys, locks
end

-- Says, by position, why attempts may not end. The usual case, in which all may, takes three commands.
local function refusals(tokens, endings, keys, locks)
  local holders, childSets, refused = redis.call('MGET', unpack(locks)), {}, {}
  for i = 1, count do
    childSets[2 * i - 1], childSets[2 * i] = keys[i] .. ':dependencies', keys[i] .. ':unsuccessful'
  end
  local allExist = redis.call('EXISTS', unpack(keys)) == count
  local anyParent = redis.call('EXISTS', unpack(childSets)) > 0
  for i = 1, count do
    if holders[i] ~= tokens[i] then
      refused[i] = 'lock'
    elseif not allExist and redis.call('EXISTS', keys[i]) == 0 then
      refused[i] = 'missing'
    elseif anyParent and endings[i].to == 'completed' then
      refused[i] = redis.call('EXISTS', childSets[2 * i - 1]) == 1 and 'pending'
        or redis.call('EXISTS', childSets[2 * i]) == 1 and 'unsuccessful' or nil
    end
  end
  return refused
end

-- Ends an attempt of a job that is to run again.
local function requeue(q, id, ending, reason)
  local key, to = q.base .. id, ending.to
  if to == 'retry' then
    redis.call('HSET', key, 'failedReason', reason, 'atm', ending.atm)
  end
  if ending.limit then
    limiter.impose(q, ending.limit)
  end
  if ending.delay then
    require('delayed').postpone(q, id, ending.delay)
  elseif to == 'retry' then
    local delayed, priority = require('delayed'), ready.priorityOf(q, id)
    delayed.promoteDue(q)
    ready.enter(q, id, priority, ending.lifo and priority == 0, 'active')
  elseif to == 'children' and redis.call('EXISTS', key .. ':dependencies') == 1
    and redis.call('EXISTS', key .. ':unsuccessful') == 0 then
    require('parents').enter(q, id, clock.text, 'active')
  else
    ready.enter(q, id, ready.priorityOf(q, id), true, 'active')
  end
end

-- Returns whether a job has finished.
local function endAttempts(q, reply)
  local finished = require('finished')
  local ids, tokens, endings, values, traces, keys, locks = readAttempts(q)
  local notes, leaving, leavingLocks = refusals(tokens, endings, keys, locks), ids, locks
  if next(notes) then
    leaving, leavingLocks = {}, {}
    for i = 1, count do
      if not notes[i] or notes[i] == 'missing' then
        leaving[#leaving + 1], leavingLocks[#leavingLocks + 1] = ids[i], locks[i]
      end
    end
  end
  local absent, anyFinished = active.release(q, leaving, leavingLocks), false

  for i = 1, count do
    local id, ending, value = ids[i], endings[i], values[i]
    if not notes[i] and absent[id] then
      notes[i] = 'lock'
    elseif not notes[i] then
      if traces[i] then
        redis.call('HSET', keys[i], 'stacktrace', traces[i])
      end
      -- A job that was cancelled meanwhile does not get to run again.
      if ending.ifCancelled and require('cancel').isRequested(keys[i]) then
        ending, value, notes[i] = ending.ifCancelled, require('cancel').REASON, 'cancelled'
      end
      if ending.to == 'completed' or ending.to == 'failed' then
        finished.enter(q, id, 'active', ending, value)
        anyFinished = true
      else
        requeue(q, id, ending, value)
      end
    end
    if notes[i] then
      reply[4], reply[#reply + 1] = reply[4] + 1, i
      reply[#reply + 1] = notes[i]
    end
  end
  finished.flush(q)
  return anyFinished
end

-- Claims jobs into reply and their ids into answer. Returns whether the queue has simply run dry.
local function claimJobs(q, reply, answer)
  local hasDelayed = redis.call('EXISTS', q.base .. 'delayed') == 1
  if hasDelayed then
    require('delayed').promoteDue(q)
  end
  local allowed, waitMs = limiter.room(q, rateMax ~= '0' and tonumber(rateMax) or nil)
  if allowed and allowed <= 0 then
    reply[2], reply[3] = 'limited', clock.format(waitMs * 1000)
    return false
  end
  local free = q.paused and 0 or q.concurrency and q.concurrency - redis.call('LLEN', q.base .. 'active') or room
  if free <= 0 then
    reply[2] = 'idle'
    return false
  end

  local asked = math.floor(math.min(room, free, allowed or room))
  local claim = {
    token = token, lockMs = lockMs, name = workerName, room = asked, bytes = 0, reply = reply, ids = answer,
  }
  local dry = active.claim(q, claim)
  if allowed and claim.room < asked then
    limiter.count(q, asked - claim.room, rateMs)
  end
  if not dry then
    -- This worker may now be full, so the next one looks too.
    ready.signal(q)
    return false
  end
  local due = hasDelayed and require('delayed').nextDue(q)
  reply[2] = 'idle'
  if due then
    reply[3] = clock.format(math.max(0, (due - clock.now) * 1000 - clock.fraction))
  end
  return not due
end

local function exchange(q)
  local reply = { clock.text, 'more', '-1', 0 }
  local anyFinished = count > 0 and endAttempts(q, reply)
  local answer = { unpack(reply) }
  local dry = room == 0 or claimJobs(q, reply, answer)
  if room == 0 and (count == 0 or q.concurrency) then
    -- The worker is passing on a wake-up, or a place under the global limit, that it cannot use.
    ready.signal(q)
  end
  if anyFinished and dry then
    ready.flush(q)
    if redis.call('EXISTS', q.base .. 'active', q.base .. 'wait', q.base .. 'paused', q.base .. 'prioritized') == 0 then
      queue.emit(q, 'drained')
    end
  end
  return reply, answer
end

-- The receipt keeps only the ids of the claimed jobs. Those still held are read again, as they were before the claim.
local function replay(q, answer)
  local head = 4 + 2 * answer[4]
  local reply = { unpack(answer, 1, head) }
  reply[2] = 'replayed'
  for i = head + 1, #answer do
    local key = q.base .. answer[i]
    if redis.call('GET', key .. ':lock') == token then
      redis.call('PEXPIRE', key .. ':lock', lockMs)
      active.describe(q, answer[i], reply)
    elseif redis.call('EXISTS', key) == 0 then
      active.describe(q, answer[i], reply)
    end
  end
  return reply
end

return call.once(exchange, false, replay)
