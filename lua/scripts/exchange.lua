-- A worker's one call: it ends some attempts, then claims as many jobs as it has room for.
--
-- The reply has, in this order:
--   the time;
--   what to do next: 'more' (claim again), 'idle' (wait for a signal), 'limited' (wait, for a rate limit or after a
--     fault), or 'replayed' for a call that was sent again;
--   how many microseconds to wait at most, or -1;
--   the number of notes, then (position, note) for each attempt that did not end as asked; an error starts with '!';
--     the note (0, 'unfiled') says that the inbox has more jobs to file into their groups;
--   the claimed jobs, as the series module describes them, or with idsOnly, as active.mention does.
local active = require('active')
local call = require('call')
local clock = require('clock')
local finished = require('finished')
local notices = require('notices')
local queue = require('queue')
local ready = require('ready')
local series = require('series')

-- count attempts end, and up to room jobs are claimed, all under one token. rateMax and rateMs are the worker's own
-- rate limit, or '0'. groupRules are those of its contract, or ''.
local count, room, token, lockMs, workerName, rateMax, rateMs, groupRules, idsOnly = call.args(9)
count, room = count + 0, room + 0

-- The places in the reply of its first values.
local TIME, NEXT, WAIT_MICROS, NOTE_COUNT = 1, 2, 3, 4
-- How long a worker waits before it tries a damaged key again.
local AFTER_FAULT_MICROS = '1000000'

-- The attempts to end come in groups that differ only in the job's id. An ending is as finished.enter takes it,
-- and its to may also be 'retry', 'delayed', 'ready' or 'children': see wire.Ending.
local function readAttempts(q)
  local base, n, few = q.base, 0, count <= 4
  local ids, groups, keys, locks = queue.list(few), queue.list(few), queue.list(few), queue.list(few)
  local endingText, ending
  while n < count do
    local size, held, text, value, trace = call.args(5)
    if text ~= endingText then
      endingText, ending = text, cjson.decode(text)
    end
    local group = { token = held, ending = ending, value = value, trace = trace }
    local first, last = call.span(size + 0)
    for i = first, last do
      local id = ARGV[i]
      local key = base .. id
      n = n + 1
      ids[n], groups[n], keys[n], locks[n] = id, group, key, key .. ':lock'
    end
  end
  return ids, groups, keys, locks
end

-- Says, by position, why attempts may not end. The usual case, in which all may, takes two or three commands.
local function refusals(groups, keys, locks)
  local holders, childSets, kept, refused = redis.call('MGET', unpack(locks)), queue.list(count <= 2), {}, {}
  for i = 1, count do
    local key = keys[i]
    childSets[2 * i - 1], childSets[2 * i] = key .. ':dependencies', key .. ':unsuccessful'
    -- A job that is about to be deleted need not be checked for its existence.
    if not groups[i].ending.remove then
      kept[#kept + 1] = key
    end
  end
  local allExist = queue.each('EXISTS', nil, kept) == #kept
  local anyParent = redis.call('EXISTS', unpack(childSets)) > 0
  for i = 1, count do
    if holders[i] ~= groups[i].token then
      refused[i] = 'lock'
    elseif not allExist and redis.call('EXISTS', keys[i]) == 0 then
      refused[i] = 'missing'
    elseif anyParent and groups[i].ending.to == 'completed' then
      refused[i] = redis.call('EXISTS', childSets[2 * i - 1]) == 1 and 'pending'
        or redis.call('EXISTS', childSets[2 * i]) == 1 and 'unsuccessful' or nil
    end
  end
  return refused
end

-- Places a job that has left the active list. Returns whether it has finished, and a note if there is one.
local function place(q, id, key, group)
  local ending, value, note = group.ending, group.value, nil
  if ending.traced then
    redis.call('HSET', key, 'stacktrace', group.trace)
    if ending.misfit then
      require('misfits').record(id, value)
    end
  end
  -- A job that was cancelled meanwhile does not get to run again.
  if ending.ifCancelled and require('cancel').isRequested(key) then
    ending = ending.ifCancelled
    value = require('cancel').REASON
    note = 'cancelled'
  end
  if ending.to ~= 'completed' and ending.to ~= 'failed' then
    require('requeue').enter(q, id, ending, value)
    return false
  end
  finished.enter(q, id, key, 'active', ending, value)
  return true, note
end

local function addNote(reply, position, note)
  reply[NOTE_COUNT] = reply[NOTE_COUNT] + 1
  call.append(reply, { position, note })
end

-- Returns whether a job has finished.
local function endAttempts(q, reply)
  local ids, groups, keys, locks = readAttempts(q)
  local notes, leaving, leavingLocks = refusals(groups, keys, locks), ids, locks
  if next(notes) then
    leaving, leavingLocks = {}, {}
    for i = 1, count do
      if not notes[i] or notes[i] == 'missing' then
        leaving[#leaving + 1], leavingLocks[#leavingLocks + 1] = ids[i], locks[i]
      end
    end
  end
  local absent, anyFinished = active.leave(q, leaving, leavingLocks), false
  if q.groups then
    -- This only spares each job a read of its own, which would then meet the same error.
    pcall(require('slots').load, q, ids)
  end

  for i = 1, count do
    local id, group, note = ids[i], groups[i], notes[i] or absent and absent[ids[i]] and 'lock'
    if not note then
      local placed, finishedOrError
      placed, finishedOrError, note = pcall(place, q, id, keys[i], group)
      if not placed then
        note = '!' .. notices.describe(finishedOrError)
        active.takeBack(q, id)
      elseif finishedOrError then
        anyFinished = true
      end
    end
    if note then
      addNote(reply, i, note)
    end
  end
  finished.flush(q)
  return anyFinished
end

-- The rules on claiming that hold across workers. Returns how many jobs this call may claim, and whether a rate limit
-- counts them. If that limit allows none, it also returns the milliseconds until it does. After any other 0 the
-- worker waits for a signal, so whatever lifts such a rule must call ready.signal.
local function allowance(q, hasTimers)
  local withinRate, waitMs
  if hasTimers or q.rateMax or rateMax ~= '0' then
    withinRate, waitMs = require('limiter').room(q, rateMax ~= '0' and tonumber(rateMax) or nil)
  end
  if withinRate and withinRate <= 0 then
    return 0, true, waitMs
  elseif q.paused then
    return 0
  end
  local free = q.concurrency and q.concurrency - active.count(q) or room
  return math.min(room, free, withinRate or room), withinRate ~= nil
end

-- Tells a worker that has found no job when the next delayed one is due, or a group's rest ends.
-- Returns whether there is a delayed job.
local function waitForDelayed(q, reply)
  local due, groupDue = require('delayed').nextDue(q), q.groups and require('groups').nextDue(q)
  local first = due and groupDue and math.min(due, groupDue) or due or groupDue
  if q.hasOverdue then
    reply[WAIT_MICROS] = AFTER_FAULT_MICROS
  elseif first then
    local millis = require('millis')
    reply[WAIT_MICROS] = require('numbers').format(math.max(0, (first - millis.now) * 1000 - millis.fraction))
  end
  return due
end

-- Claims jobs into reply and their ids into receipt. Returns whether the queue has no ready or delayed job left.
local function claimJobs(q, reply, receipt)
  -- Most queues have no delayed job and no rate limit, and one command tells that.
  local hasTimers = q.groups or redis.call('EXISTS', q.base .. 'delayed', q.base .. 'limiter') > 0
  if hasTimers then
    require('delayed').promoteDue(q)
  end
  local allowed, hasRateLimit, waitMs = allowance(q, hasTimers)
  if waitMs then
    reply[NEXT] = 'limited'
    reply[WAIT_MICROS] = require('numbers').format(waitMs * 1000)
    return false
  elseif allowed <= 0 then
    reply[NEXT] = 'idle'
    return false
  end

  local claim = {
    token = token, lockMs = lockMs, name = workerName, room = allowed, bytes = 0, reply = reply, ids = receipt,
    idsOnly = idsOnly == '1',
  }
  local ranDry = active.claim(q, claim)
  if hasRateLimit and claim.room < allowed then
    require('limiter').count(q, allowed - claim.room, rateMs)
  end
  if not ranDry then
    -- This worker may now be full, so the next one looks too.
    ready.signal(q)
    return false
  end
  reply[NEXT] = 'idle'
  return not (hasTimers and waitForDelayed(q, reply))
end

-- Files a step of the inbox. Returns whether more is left.
local function fileJobs(q, reply)
  local succeeded, moreOrError = pcall(require('lines').file, q)
  if not succeeded then
    notices.fault(moreOrError)
  elseif moreOrError then
    addNote(reply, 0, 'unfiled')
  end
  return succeeded and moreOrError
end

local function exchange(q)
  if groupRules ~= '' and groupRules ~= q.groups and room > 0 then
    require('groups').declare(q, groupRules, lockMs)
  end
  local reply = queue.list()
  reply[TIME], reply[NEXT], reply[WAIT_MICROS], reply[NOTE_COUNT] = clock.text, 'more', '-1', '0'
  local anyFinished = count > 0 and endAttempts(q, reply)
  local hasUnfiled = q.groups and room > 0 and fileJobs(q, reply)
  -- The receipt is the reply with only the ids of the claimed jobs, since their hashes may be large.
  local receipt = call.append(queue.list(), reply)
  local succeeded, emptyOrError = true, true
  if room > 0 then
    succeeded, emptyOrError = pcall(claimJobs, q, reply, receipt)
  end
  if not succeeded then
    -- The attempts have ended, and some jobs may have been claimed, so the worker needs its reply all the same.
    notices.fault(emptyOrError)
    reply[NEXT] = 'limited'
    reply[WAIT_MICROS] = AFTER_FAULT_MICROS
  elseif hasUnfiled and reply[NEXT] == 'idle' then
    reply[NEXT] = 'more'
  end
  if room == 0 and (count == 0 or q.concurrency) then
    -- The worker is passing on a wake-up, or a place under the global limit, that it cannot use.
    ready.signal(q)
  end
  local isEmpty = succeeded and emptyOrError
  if anyFinished and isEmpty and ready.isEmpty(q) and redis.call('EXISTS', q.base .. 'active') == 0 then
    queue.emit(q, 'drained')
  end
  return reply, receipt
end

-- Rebuilds the reply for a call that is sent again. The jobs that are still held are read again.
local function replay(q, receipt)
  local head = NOTE_COUNT + 2 * receipt[NOTE_COUNT]
  local reply = { unpack(receipt, 1, head) }
  reply[NEXT] = 'replayed'
  for i = head + 1, #receipt do
    local key = q.base .. receipt[i]
    if redis.pcall('GET', key .. ':lock') == token then
      redis.call('PEXPIRE', key .. ':lock', lockMs)
      series.describe(reply, receipt[i], key)
    elseif redis.pcall('HEXISTS', key, 'data') ~= 1 then
      -- It has vanished, which the worker reports.
      series.describe(reply, receipt[i], key)
    end
  end
  return reply
end

-- A worker must be able to drain a server that is full.
local grows = false
return call.once(exchange, grows, replay)
