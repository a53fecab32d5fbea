-- Deleting the finished jobs that a rule no longer keeps.
local hashes = require('hashes')
local notices = require('notices')
local queue = require('queue')
local retention = {}

-- Beyond the jobs that a call finishes, it looks at this many, so that a new rule never holds Redis for long.
local STEP = 400
-- The failed jobs that a parent or a group waits for gather at the start of the set. Their number is kept for this
-- long, so that later calls pass over them, and then they are looked at again.
local SPARED_MS = '600000'

-- Returns whether a failed job must stay. If not, its parent has been told that it goes.
local function spare(q, id)
  if q.groups and require('slots').halts(q, id) then
    return true
  end
  local key = q.base .. id
  local parentKey = redis.pcall('HGET', key, 'parentKey')
  if type(parentKey) ~= 'string' then
    return false
  elseif require('children').isAwaited(key, parentKey) then
    return true
  end
  require('children').deleted(q, key, parentKey)
  return false
end

-- Returns those of the failed jobs that may go.
local function withoutSpared(q, ids)
  local going = {}
  for i = 1, #ids do
    local done, spared = pcall(spare, q, ids[i])
    if not done then
      notices.fault(spared)
    elseif spared then
      notices.spare(1)
    else
      going[#going + 1] = ids[i]
    end
  end
  return going
end

-- How many of the set's oldest jobs the rule does not keep.
local function excess(key, keep, added, skip)
  local count = keep.count and redis.call('ZCARD', key) - keep.count or 0
  if keep.age then
    local old = redis.call('ZCOUNT', key, '-inf', math.floor(require('millis').now - keep.age * 1000))
    count = math.max(count, keep.limit and math.min(old, skip + keep.limit * added) or old)
  end
  return count
end

-- Applies keep, which is { age, limit, count }, to the set to which some jobs have just been added. Returns whether
-- it has taken a full step.
function retention.trim(q, state, keep, added)
  local key, sparedKey = q.base .. state, state == 'failed' and require('call').ownKey('spared')
  local skip = sparedKey and tonumber(notices.optional('GET', sparedKey) or '0') or 0
  local last = math.min(excess(key, keep, added, skip), skip + added + STEP) - 1
  if last < skip then
    return false
  end
  local ids = redis.call('ZRANGE', key, string.format('%d', skip), string.format('%d', last))
  local going, keys = sparedKey and withoutSpared(q, ids) or ids, {}
  for i = 1, #going do
    keys[i] = q.base .. going[i]
    hashes.deleteParts(keys[i])
  end
  queue.each('UNLINK', nil, keys)
  queue.each('ZREM', key, going)
  if #going < #ids and skip == 0 then
    redis.call('SET', sparedKey, #ids - #going, 'PX', SPARED_MS)
  elseif #going < #ids then
    redis.call('INCRBY', sparedKey, #ids - #going)
  end
  return #ids >= STEP
end

return retention
