-- New jobs: their ids, their hash and their first place.
local clock = require('clock')
local queue = require('queue')
local ready = require('ready')
local jobs = {}

local function returnSpareIds(q)
  if q.lastId < q.lastReserved then
    redis.call('DECRBY', q.base .. 'id', q.lastReserved - q.lastId)
  end
end

-- Advances the queue's counter. expected is how many ids the call may yet need, so that one command serves all.
function jobs.nextId(q, expected)
  if q.lastId == q.lastReserved then
    q.lastReserved = redis.call('INCRBY', q.base .. 'id', expected == 1 and '1' or string.format('%d', expected))
    q.lastId = q.lastReserved - expected
    if expected > 1 then
      queue.later(q, returnSpareIds)
    end
  end
  q.lastId = q.lastId + 1
  return q.lastId
end

-- The fields that tie a job to something else.
local function ties(job)
  if job.deid then
    return 'deid', job.deid
  elseif job.parentKey then
    return 'parentKey', job.parentKey, 'parent', job.parent
  elseif job.scheduler then
    return 'rjk', job.scheduler
  end
end

-- Stores a job and places it. job has name, data and opts, and may have what wire.Placement does, all as text:
--   delay, priority, lifo, hasChildren
--   deid; or parentKey and parent; or scheduler
--   age                       how many milliseconds ago the job was made, if not now
--   timestamp, due, history   exact times and more fields, for a job that comes from elsewhere
function jobs.create(q, id, job)
  local key, name, delay, priority = q.base .. id, job.name, job.delay, job.priority
  local timestamp, due = job.timestamp, job.due
  if not timestamp and (delay or job.age) then
    timestamp, due = require('delayed').times(job.age, delay)
  end
  redis.call('HSET', key, 'name', name, 'data', job.data, 'opts', job.opts, 'timestamp', timestamp or clock.text,
    'delay', delay or '0', 'priority', priority or '0', ties(job))
  if job.history then
    redis.call('HSET', key, unpack(cjson.decode(job.history)))
  end
  redis.call('XADD', q.events or queue.events(q), '*', 'event', 'added', 'jobId', id, 'name', name)
  if job.hasChildren then
    require('parents').enter(q, id, timestamp or clock.text)
  elseif due then
    require('delayed').enter(q, id, due + 0)
  else
    ready.enter(q, id, priority and tonumber(priority) or 0, job.lifo and not priority)
  end
end

return jobs
