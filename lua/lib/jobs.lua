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
    q.lastReserved = redis.call('INCRBY', q.base .. 'id', string.format('%d', expected))
    q.lastId = q.lastReserved - expected
    if expected > 1 then
      queue.later(q, returnSpareIds)
    end
  end
  q.lastId = q.lastId + 1
  return q.lastId
end

-- Stores a job and places it. Every part of spec is optional:
--   delay, priority   as text
--   lifo, hasChildren
--   age               how many milliseconds ago the job was made, if not now
--   timestamp, due    exact times, for a job that comes from elsewhere
--   fields            more names and values for the hash
function jobs.create(q, id, name, data, opts, spec)
  local key, delay, priority = q.base .. id, spec.delay, spec.priority
  local timestamp, due = spec.timestamp or clock.text, spec.due
  if not spec.timestamp and (delay or spec.age) then
    local created = clock.ceiling - (spec.age or 0)
    timestamp, due = clock.format(created), delay and created + tonumber(delay)
  end
  if spec.fields then
    redis.call('HSET', key, 'name', name, 'data', data, 'opts', opts, 'timestamp', timestamp,
      'delay', delay or '0', 'priority', priority or '0', unpack(spec.fields))
  else
    redis.call('HSET', key, 'name', name, 'data', data, 'opts', opts, 'timestamp', timestamp,
      'delay', delay or '0', 'priority', priority or '0')
  end
  redis.call('XADD', q.events or queue.events(q), '*', 'event', 'added', 'jobId', id, 'name', name)
  if spec.hasChildren then
    require('parents').enter(q, id, timestamp)
  elseif due then
    require('delayed').enter(q, id, due)
  else
    ready.enter(q, id, priority and tonumber(priority) or 0, spec.lifo and not priority)
  end
end

return jobs
