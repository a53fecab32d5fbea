-- Deduplication ids: de:<id> names the job that owns the id, and dn:<id> holds an add parked behind it.
local queue = require('queue')
local deduplication = {}

local function own(key, id, rule)
  if rule.ttl and not rule.keepLastIfActive then
    redis.call('SET', key, id, 'PX', rule.ttl)
  else
    redis.call('SET', key, id)
  end
end

local function announce(q, kept, rule, dropped)
  queue.emit(q, 'deduplicated', 'jobId', kept, 'deduplicationId', rule.id, 'deduplicatedJobId', dropped)
end

local function supersede(q, key, owner, id, rule)
  local removal = require('removal')
  removal.delete(q.base .. owner)
  removal.announce(q, owner, 'delayed')
  announce(q, id, rule, owner)
  redis.call('DEL', q.base .. 'dn:' .. rule.id)
  if rule.ttl and not rule.extend and not rule.keepLastIfActive then
    redis.call('SET', key, id, 'KEEPTTL')
  else
    own(key, id, rule)
  end
end

-- Decides on an add that would get this id. Returns whether to store it, then the outcome and the other job's id
-- if there was one.
function deduplication.admit(q, id, name, data, opts, spec)
  local rule = spec.deduplication
  local key, parked = q.base .. 'de:' .. rule.id, q.base .. 'dn:' .. rule.id
  local owner = redis.pcall('GET', key)
  if type(owner) == 'table' then
    return false, 'unusable', key
  end
  -- An owner that has vanished will never give the id back.
  if owner and redis.call('EXISTS', q.base .. owner) == 0 and redis.call('PTTL', key) == -1 then
    redis.call('DEL', parked)
    owner = false
  end
  if not owner then
    own(key, id, rule)
    return true
  end

  if rule.replace and redis.call('ZREM', q.base .. 'delayed', owner) == 1 then
    supersede(q, key, owner, id, rule)
    return true, 'superseded', owner
  end
  if rule.keepLastIfActive and redis.call('LPOS', q.base .. 'active', owner) then
    redis.call('DEL', parked)
    redis.call('HSET', parked, 'name', name, 'data', data, 'opts', opts, 'jid', id)
    redis.call('PERSIST', key)
    announce(q, owner, rule, id)
    return false, 'parked', owner
  end
  if rule.replace then
    return false, 'deduplicated', owner
  end

  announce(q, owner, rule, id)
  local outcome = 'deduplicated'
  if rule.extend and rule.ttl and not rule.keepLastIfActive then
    redis.call('PEXPIRE', key, rule.ttl)
    outcome = 'extended'
  end
  if rule.reschedule and redis.call('ZREM', q.base .. 'delayed', owner) == 1 then
    require('delayed').postpone(q, owner, spec.delay or '0')
    outcome = 'rescheduled'
  end
  return false, outcome, owner
end

local function addParked(q, deid, parked)
  local jobs, json, clock = require('jobs'), require('json'), require('clock')
  local id, name, data, opts = unpack(parked)
  local counter = string.format('%d', jobs.nextId(q, 1))
  if not id or redis.call('EXISTS', q.base .. id) == 1 then
    id = counter
  end
  local given = json.object(opts)
  local delay, priority = json.number(given.delay), json.number(given.priority)
  jobs.create(q, id, name or '', data, opts or '{}', {
    delay = delay >= 1 and clock.format(delay),
    priority = priority ~= 0 and clock.format(priority),
    lifo = given.lifo == true,
    fields = { 'deid', deid },
  })
  redis.call('SET', q.base .. 'de:' .. deid, id)
  redis.call('DEL', q.base .. 'dn:' .. deid)
end

-- The owner has finished: the id is free unless it has a lifetime of its own, and a parked add becomes a job.
function deduplication.release(q, id, deid)
  local key = q.base .. 'de:' .. deid
  if redis.pcall('GET', key) == id and redis.call('PTTL', key) == -1 then
    redis.call('DEL', key)
  end
  local parked = redis.pcall('HMGET', q.base .. 'dn:' .. deid, 'jid', 'name', 'data', 'opts')
  if type(parked) == 'table' and parked[3] then
    addParked(q, deid, parked)
  end
end

-- The owner is being deleted.
function deduplication.forget(q, id, deid)
  if redis.pcall('GET', q.base .. 'de:' .. deid) == id then
    redis.call('DEL', q.base .. 'de:' .. deid, q.base .. 'dn:' .. deid)
  end
end

return deduplication
