-- Readers for those who follow events and await jobs.
local call = require('call')
local clock = require('clock')
local queue = require('queue')
local outcomes = {}

local q = queue.open(KEYS[1])
local base = q.base

-- A reply ends once its results are this large.
local REPLY_BYTES = 4194304

local function lastEventId()
  local last = redis.call('XREVRANGE', base .. 'events', '+', '-', 'COUNT', '1')[1]
  return last and last[1] or require('constants').EMPTY_STREAM
end

function outcomes.time()
  return { clock.text }
end

function outcomes.lastEvent()
  return { lastEventId() }
end

-- The events that XRANGE or XREVRANGE gives: for each its id, the number of its names and values, and those.
function outcomes.events()
  local command, from, to, count = call.args(4)
  local reply = {}
  for _, event in ipairs(redis.call(command, base .. 'events', from, to, 'COUNT', count)) do
    call.append(call.append(reply, { event[1], #event[2] }), event[2])
  end
  return reply
end

-- eventNames reads this many events at a time, and stops once their values are this large.
local NAMES_STEP, NAMES_BYTES = 25, 1048576

-- The events from the id newest back to the id oldest, without their values: up to count of them, and fewer if they are
-- large. With a job's id it gives only that job's. Replies with the id of the last one read, or '' if none is left,
-- then (id, name) for each.
function outcomes.eventNames()
  local newest, oldest, count, jobId = call.args(4)
  local reply, bytes = { '' }, 0
  for _ = 1, count / NAMES_STEP do
    local events = redis.call('XREVRANGE', base .. 'events', newest, oldest, 'COUNT', NAMES_STEP)
    for i = 1, #events do
      local fields, name, subject = events[i][2], '', nil
      for f = 1, #fields, 2 do
        name = fields[f] == 'event' and fields[f + 1] or name
        subject = fields[f] == 'jobId' and fields[f + 1] or subject
        bytes = bytes + #fields[f + 1]
      end
      if jobId == '' or subject == jobId then
        call.append(reply, { events[i][1], name })
      end
    end
    reply[1] = #events == NAMES_STEP and events[NAMES_STEP][1] or ''
    if reply[1] == '' or bytes > NAMES_BYTES then
      break
    end
    newest = '(' .. reply[1]
  end
  return reply
end

-- Whether the stream has lost any event. Redis 6 does not count them, so there a full stream is taken to have.
function outcomes.trimmed()
  local length = redis.call('XLEN', base .. 'events')
  if length == 0 then
    return { redis.call('EXISTS', base .. 'events') }
  end
  local info = redis.call('XINFO', 'STREAM', base .. 'events')
  for i = 1, #info, 2 do
    if info[i] == 'entries-added' then
      return { info[i + 1] > length }
    end
  end
  return { length >= tonumber(queue.eventCap(q)) }
end

-- The job's status, its name, when it was added, and its return value or its reason for failing.
local function outcomeOf(id)
  local stored = redis.pcall('HMGET', base .. id, 'name', 'timestamp', 'finishedOn')
  if not stored[2] then
    local name = require('parking').nameOf(q, id)
    return { name and 'parked' or 'missing', name or '', '', '' }
  elseif stored[3] and redis.call('ZSCORE', base .. 'completed', id) then
    return { 'completed', stored[1], stored[2], redis.call('HGET', base .. id, 'returnvalue') or '' }
  elseif stored[3] and redis.call('ZSCORE', base .. 'failed', id) then
    return { 'failed', stored[1], stored[2], redis.call('HGET', base .. id, 'failedReason') or '' }
  end
  return { 'pending', stored[1], stored[2], '' }
end

-- The time, the last event and the id counter, then the outcomes of the first of the given jobs.
function outcomes.outcomes()
  local reply, bytes = { clock.text, lastEventId(), redis.call('GET', base .. 'id') }, 0
  for _, id in ipairs(call.rest()) do
    local outcome = outcomeOf(id)
    call.append(reply, outcome)
    bytes = bytes + #outcome[4]
    if bytes > REPLY_BYTES then
      break
    end
  end
  return reply
end

return outcomes
