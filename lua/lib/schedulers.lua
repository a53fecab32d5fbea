-- Job schedulers: a member of the repeat set, scored by the time of its newest job, and a hash that defines it.
local clock = require('clock')
local jobs = require('jobs')
local schedulers = {}

function schedulers.jobId(stem, millis)
  return 'repeat:' .. stem .. ':' .. clock.format(millis)
end

-- The time of the scheduler's newest job, or nil.
function schedulers.current(q, scheduler)
  local score = redis.call('ZSCORE', q.base .. 'repeat', scheduler)
  return score and score + 0
end

-- The first time after now that is offset past a multiple of every.
function schedulers.nextSlot(every, offset)
  local slot = math.floor(clock.now / every) * every + offset
  return slot > clock.now and slot or slot + every
end

-- The time that follows previous. Missed ones are skipped.
function schedulers.following(previous, every, offset)
  return previous + every >= clock.now and previous + every or schedulers.nextSlot(every, offset)
end

-- Creates the job that runs at millis. opts is a JSON object with at least one member; those that depend on the
-- time are added here. spec is as jobs.create takes it.
function schedulers.createJob(q, scheduler, id, millis, name, data, opts, spec, withPrevMillis)
  local delay = clock.format(math.max(0, millis - clock.now))
  opts = '{"jobId":' .. cjson.encode(id) .. ',"delay":' .. delay .. ',"timestamp":' .. clock.text .. ','
    .. (withPrevMillis and '"prevMillis":' .. clock.format(millis) .. ',' or '') .. string.sub(opts, 2)
  spec.timestamp, spec.delay, spec.due = clock.text, delay, millis > clock.now and millis or nil
  spec.fields = { 'rjk', scheduler }
  redis.call('ZADD', q.base .. 'repeat', clock.format(millis), scheduler)
  jobs.nextId(q, 1)
  jobs.create(q, id, name, data, opts, spec)
end

return schedulers
