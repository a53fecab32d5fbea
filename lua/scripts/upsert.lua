-- Creates or redefines schedulers, and their next jobs. Replies for each with that job's time, or 0 if its id is taken.
-- plan has every, offset and startDate for an interval, or first, pattern and tz for a cron pattern.
local call = require('call')
local clock = require('clock')
local removal = require('removal')
local schedulers = require('schedulers')
local state = require('state')

-- Returns the container of the scheduler's job for previous, if that has yet to run.
local function pendingIn(q, id)
  local container = redis.call('EXISTS', q.base .. id) == 1 and state.of(q, id)
  return (container == 'delayed' or container == 'prioritized' or container == 'wait' or container == 'paused')
    and container
end

local function intervalTime(plan, previous, pending, old)
  local every, offset = plan.every, plan.offset or 0
  local moved = plan.offset and plan.offset ~= tonumber(old[2] or '0')
    or plan.startDate and plan.startDate > clock.now and plan.startDate ~= tonumber(old[6] or '0')
  if previous and tonumber(old[1] or '0') == every and not moved then
    return pending and previous or schedulers.following(previous, every, offset)
  elseif plan.startDate then
    return math.max(plan.startDate, clock.now)
  end
  return offset > 0 and schedulers.nextSlot(every, offset) or clock.now
end

local function patternTime(plan, previous, pending, old)
  -- A replica that starts up must not swallow a run that is already due.
  local unchanged = old[3] == plan.pattern and old[4] == plan.tz
  return pending and unchanged and previous <= clock.now and previous or plan.first
end

local function upsert(q)
  local scheduler, planText, name, data, opts, specText, fields = call.args(7)
  local plan, definition = cjson.decode(planText), { call.args(tonumber(fields)) }
  local key, previous = q.base .. 'repeat:' .. scheduler, schedulers.current(q, scheduler)
  local old = redis.call('HMGET', key, 'every', 'offset', 'pattern', 'tz', 'ic', 'startDate')
  local previousId = previous and schedulers.jobId(scheduler, previous)
  local pending = previous and pendingIn(q, previousId)
  local millis = (plan.every and intervalTime or patternTime)(plan, previous, pending, old)

  local id, tries = schedulers.jobId(scheduler, millis), plan.every and 32 or 0
  while not (pending and id == previousId) and redis.call('EXISTS', q.base .. id) == 1 do
    if tries == 0 then
      return '0'
    end
    millis, tries = millis + plan.every, tries - 1
    id = schedulers.jobId(scheduler, millis)
  end

  -- A write that grows comes first, so that a full server refuses the call whole.
  if previous or old[5] then
    redis.call('HSET', key, 'name', name)
    redis.call('DEL', key)
  end
  if pending then
    state.leave(q, previousId, pending)
    removal.delete(q.base .. previousId)
  end
  local offset = not plan.every and 0 or plan.offset or pending and millis == previous and old[2] or millis % plan.every
  redis.call('HSET', key, 'name', name, 'ic', old[5] or '1', 'offset', offset, unpack(definition))
  schedulers.createJob(q, scheduler, id, millis, name, data, opts, cjson.decode(specText), not plan.every)
  return clock.format(millis)
end

return call.batch(upsert, true)
