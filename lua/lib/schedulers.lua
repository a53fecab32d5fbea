-- Job schedulers: a member of the repeat set, scored by the time of its newest job, and a hash that defines it.
local call = require('call')
local clock = require('clock')
local jobs = require('jobs')
local millis = require('millis')
local numbers = require('numbers')
local schedulers = {}

function schedulers.jobId(stem, time)
  return 'repeat:' .. stem .. ':' .. numbers.format(time)
end

-- The time of the scheduler's newest job, or nil.
function schedulers.current(q, scheduler)
  local score = redis.call('ZSCORE', q.base .. 'repeat', scheduler)
  return score and score + 0
end

-- The first time after now that is offset past a multiple of every.
function schedulers.nextSlot(every, offset)
  local slot = math.floor(millis.now / every) * every + offset
  return slot > millis.now and slot or slot + every
end

-- The time that follows previous. Missed ones are skipped.
function schedulers.following(previous, every, offset)
  return previous + every >= millis.now and previous + every or schedulers.nextSlot(every, offset)
end

-- Creates the job that runs at time, and returns that as text. job is as jobs.create takes it, but its opts, a JSON
-- object with at least one member, lack those that depend on the time. expected is as for jobs.nextId.
function schedulers.createJob(q, expected, id, time, job, withPrevMillis)
  local text, later = numbers.format(time), time > millis.now
  local delay = later and numbers.format(time - millis.now) or '0'
  job.opts = '{"jobId":' .. cjson.encode(id) .. ',"delay":' .. delay .. ',"timestamp":' .. clock.text .. ','
    .. (withPrevMillis and '"prevMillis":' .. text .. ',' or '') .. string.sub(job.opts, 2)
  job.timestamp, job.delay, job.due = clock.text, delay, later and time
  redis.call('ZADD', q.base .. 'repeat', text, job.scheduler)
  jobs.nextId(q, expected)
  jobs.create(q, id, job)
  return text
end

local reused = {}

-- A scheduler's job, from the arguments that start each item of a batch, in the same table every time. It has yet to
-- get its name and data.
function schedulers.takeJob()
  local scheduler, opts, priority, lifo = call.args(4)
  reused.scheduler, reused.opts = scheduler, opts
  reused.priority, reused.lifo = priority ~= '0' and priority, lifo == '1'
  return reused
end

return schedulers
