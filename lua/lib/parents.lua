-- Jobs that wait for children, and what a child's end means for its parent. The parent may be in any queue.
local clock = require('clock')
local json = require('json')
local queue = require('queue')
local ready = require('ready')
local parents = {}

function parents.enter(q, id, since, prev)
  redis.call('ZADD', q.base .. 'waiting-children', since, id)
  if prev then
    queue.emit(q, 'waiting-children', 'jobId', id, 'prev', prev)
  else
    queue.emit(q, 'waiting-children', 'jobId', id)
  end
end

-- Splits a job key into its queue's key prefix and its id, which has either no colon or two.
function parents.locate(key)
  local base, id = string.match(key, '^(.*:)([^:]*)$')
  local shortBase, longId = string.match(key, '^(.*:)([^:]*:[^:]*:[^:]*)$')
  if shortBase and redis.call('EXISTS', base .. 'id') == 0 and redis.call('EXISTS', shortBase .. 'id') == 1 then
    return shortBase, longId
  end
  return base or '', id or key
end

-- Reads a child's parent field into { key, base, id, policy }.
local function linkOf(childKey, key)
  local stored = json.object(redis.call('HGET', childKey, 'parent'))
  local link = { key = key, policy = stored, base = false, id = false }
  if type(stored.id) == 'string' and type(stored.queueKey) == 'string' then
    link.base, link.id = stored.queueKey .. ':', stored.id
  else
    link.base, link.id = parents.locate(key)
  end
  return link
end

-- linkOf without the policy, which takes no read for a parent in the queue q.
local function placeOf(q, childKey, key)
  local id = string.sub(key, #q.base + 1)
  if q.base .. id == key and not string.find(id, ':', 1, true) then
    return { key = key, base = q.base, id = id }
  end
  return linkOf(childKey, key)
end

local function stopWaiting(link)
  return redis.call('ZREM', link.base .. 'waiting-children', link.id) == 1
end

local function resume(link)
  local q = queue.open(link.base)
  local delay = redis.call('HGET', link.key, 'delay')
  delay = delay and delay ~= '0' and math.floor(tonumber(delay) or 0) or 0
  if delay > 0 then
    require('delayed').enter(q, link.id, require('millis').ceiling + delay)
  else
    local priority = ready.priorityOf(link.key)
    ready.enter(q, link.id, priority, priority == 0, 'waiting-children')
  end
end

-- Returns whether the child was pending, and whether it was the last.
local function strike(childKey, parentKey)
  local pending = parentKey .. ':dependencies'
  local struck = redis.call('SREM', pending, childKey) == 1
  return struck, struck and redis.call('EXISTS', pending) == 0
end

function parents.childCompleted(q, childKey, parentKey, returnValue)
  local struck, last = strike(childKey, parentKey)
  if struck then
    redis.call('HSET', parentKey .. ':processed', childKey, returnValue)
  end
  local link = last and placeOf(q, childKey, parentKey)
  if link and stopWaiting(link) then
    resume(link)
  end
end

-- The parent's next claim will fail it without running it.
local function doom(link, childKey)
  if redis.call('EXISTS', link.key) == 0 or redis.call('ZSCORE', link.base .. 'failed', link.id) then
    return
  end
  redis.call('HSET', link.key, 'defa', 'child ' .. childKey .. ' failed')
  if redis.call('ZREM', link.base .. 'delayed', link.id) == 1 then
    redis.call('HSET', link.key, 'delay', '0')
    resume(link)
  elseif stopWaiting(link) then
    resume(link)
  end
end

function parents.childFailed(childKey, parentKey, reason)
  local link = linkOf(childKey, parentKey)
  local policy = link.policy
  local fail, continue, ignore = policy.fpof == true, policy.cpof == true, policy.idof == true
  if not (fail or continue or ignore or policy.rdof == true) then
    return
  end
  local struck, last = strike(childKey, parentKey)
  if not struck then
    return
  elseif fail then
    redis.call('ZADD', link.key .. ':unsuccessful', clock.text, childKey)
    doom(link, childKey)
    return
  end
  if continue or ignore then
    redis.call('HSET', link.key .. ':failed', childKey, reason)
  end
  if (continue or last) and stopWaiting(link) then
    resume(link)
  end
end

-- A child of queue q is going away. Returns whether it was pending. If it was the last, its parent becomes ready,
-- unless hard is set and the parent is in the same queue: that parent is deleted too.
function parents.detach(q, childKey, parentKey, hard)
  local struck, last = strike(childKey, parentKey)
  local link = last and placeOf(q, childKey, parentKey)
  if link and stopWaiting(link) then
    if not hard then
      ready.enter(queue.open(link.base), link.id, 0, true, 'waiting-children')
    elseif link.base == q.base then
      require('removal').discard(q, { link.id }, 'hard')
    else
      ready.put(queue.open(link.base), link.id, 0, true)
    end
  end
  return struck
end

-- A finished child will run again, so its parent depends on it again.
function parents.reopen(childKey, parentKey)
  local records = redis.call('HDEL', parentKey .. ':processed', childKey)
    + redis.call('HDEL', parentKey .. ':failed', childKey)
    + redis.call('ZREM', parentKey .. ':unsuccessful', childKey)
  if records > 0 then
    redis.call('SADD', parentKey .. ':dependencies', childKey)
  end
end

return parents
