-- The groups of a queue: their rules, their states, and which of them can run. docs/architecture.md has the design.
--
-- A group is { key, state }. Its state is as wire.GroupState describes it. A call reads each state once, changes it in
-- memory, and writes all of them when it ends.
local constants = require('constants')
local json = require('json')
local millis = require('millis')
local numbers = require('numbers')
local queue = require('queue')
local ready = require('ready')
local groups = {}

-- How many groups one call wakes from their rest.
local WAKE_STEP = 200

-- Redis packs a small hash or sorted set into one string, and searches all of that for each member. A long member makes
-- it use a real table, which stays when that member has gone. No job id or group key is this one.
groups.UNPACKER = string.rep('\0', constants.LONGEST_GROUP_KEY + 1)

-- Sets fields of a hash, given as names and values, and deletes others.
function groups.write(key, fields, deleted)
  if fields[1] then
    table.insert(fields, 1, '')
    table.insert(fields, 1, groups.UNPACKER)
    queue.each('HSET', key, fields)
    deleted[#deleted + 1] = groups.UNPACKER
  end
  queue.each('HDEL', key, deleted)
end

-- The keys of a queue's groups: see keys.Queue.
function groups.keysOf(q)
  local prefix, name = string.match(q.base, '^(.*):([^:]*):$')
  local stem = prefix .. constants.OWN_MARK .. name .. ':groups'
  return {
    stem = stem, states = stem, ring = stem .. ':ring', timers = stem .. ':timers', slots = stem .. ':slots',
  }
end

-- All that a call knows of the queue's groups. It raises an error unless their keys can be written.
function groups.open(q)
  if not q.grouping then
    local keys = groups.keysOf(q)
    queue.probe('HLEN', keys.states)
    queue.probe('HLEN', keys.slots)
    queue.probe('ZCARD', keys.ring)
    queue.probe('ZCARD', keys.timers)
    q.grouping = {
      keys = keys,
      rules = q.groups and json.object(q.groups) or {}, -- see wire.GroupRules
      byKey = {}, -- the groups that have been read
      loaded = {}, -- the same, in the order in which they were
      lastPlace = false, -- the highest score in the ring
      slotOf = {}, -- for the module slots: the group whose slot a job holds, or false
      changedSlots = {}, -- the ids for which that has changed
    }
  end
  return q.grouping
end

-- Says that a worker with these rules serves the queue, for so many milliseconds. Every yoke worker then obeys them.
function groups.declare(q, rules, lifeMs)
  redis.call('SET', groups.keysOf(q).stem .. ':served', '1', 'PX', lifeMs)
  if not q.groups then
    redis.call('HSET', q.base .. 'meta', 'groupedSince', require('clock').text)
  end
  if q.groups ~= rules then
    redis.call('HSET', q.base .. 'meta', 'groupRules', rules)
    q.groups = rules
  end
end

function groups.isServed(q)
  return redis.call('EXISTS', groups.keysOf(q).stem .. ':served') == 1
end

-- The key of the sorted set in which a group's jobs wait.
function groups.lineOf(q, key)
  return (q.grouping or groups.open(q)).keys.stem .. ':' .. key .. ':line'
end

-- Most states have only their counts, and to match or format those costs a fraction of what cjson takes.
local COUNTS_PATTERN, IN_RING = '^{"waiting":(%d+),"active":(%d+)(.*)', ',"inRing":true}'

function groups.parseState(text)
  if not text then
    return { waiting = 0, active = 0, inRing = nil }
  end
  local waiting, active, rest = string.match(text, COUNTS_PATTERN)
  if rest == '}' or rest == IN_RING then
    return { waiting = waiting + 0, active = active + 0, inRing = rest == IN_RING or nil }
  end
  local state = json.object(text)
  state.waiting = state.waiting or 0
  state.active = state.active or 0
  return state
end

-- How many of its waiting jobs a group with this state may start now.
function groups.room(rules, state)
  if state.paused or state.restEnd and state.restEnd > millis.now then
    return 0
  end
  local room = state.waiting
  local cap = rules.ordered and 1 or state.concurrency or rules.concurrency
  if cap then
    room = math.min(room, cap - state.active)
  end
  local rateMax = state.rateMax or rules.rateMax
  if rateMax then
    local isWindowOpen = state.windowEnd and state.windowEnd > millis.now
    room = math.min(room, isWindowOpen and rateMax - state.starts or rateMax)
  end
  return room
end

-- Counts a start against the group's rate limit, if it has one.
function groups.countStart(rules, state)
  local windowMs = state.rateMs or rules.rateMs
  if windowMs and not (state.windowEnd and state.windowEnd > millis.now) then
    state.windowEnd = millis.ceiling + windowMs
    state.starts = 1
  elseif windowMs then
    state.starts = state.starts + 1
  end
end

-- The ring is a sorted set of the groups that can run. A score is the microsecond at which the group joined it, or
-- just above the highest so far.
local function nextPlace(all)
  if not all.lastPlace then
    local last = redis.call('ZRANGE', all.keys.ring, '-1', '-1', 'WITHSCORES')[2]
    all.lastPlace = math.max(millis.now * 1000 + millis.fraction, last and last + 0 or 0)
  end
  all.lastPlace = all.lastPlace + 1
  return all.lastPlace
end

-- Sends a group to the back of the ring. Most leave the ring again within the call, so nothing is written yet.
function groups.sendToBack(q, group)
  group.place = nextPlace(q.grouping)
end

-- The groups that have been read, can run, and have yet to join the ring.
function groups.newcomers(q)
  local all, found = q.grouping, {}
  for _, group in ipairs(all.loaded) do
    if not group.state.inRing and groups.room(all.rules, group.state) > 0 then
      found[#found + 1] = group
    end
  end
  return found
end

-- Makes the ring agree with the groups that have been read. Returns whether any of them can run.
local function updateRing(all)
  local joining, leaving, canRun = {}, {}, false
  for _, group in ipairs(all.loaded) do
    local state = group.state
    if groups.room(all.rules, state) > 0 then
      canRun = true
      if group.place or not state.inRing then
        joining[#joining + 1] = numbers.format(group.place or nextPlace(all))
        joining[#joining + 1] = group.key
        state.inRing = true
      end
    elseif state.inRing or state.turnUsed then
      leaving[#leaving + 1] = group.key
      state.inRing = nil
      state.turnUsed = nil
    end
  end
  queue.each('ZADD', all.keys.ring, joining)
  queue.each('ZREM', all.keys.ring, leaving)
  return canRun
end

-- When a group must be looked at again although nothing happens to it: to let it run, or to forget it.
function groups.nextLook(rules, state)
  local rateMax = state.rateMax or rules.rateMax
  local isEmpty = state.waiting == 0 and state.active == 0
  local isLimited = state.waiting > 0 and rateMax and state.windowEnd and state.starts >= rateMax
  local due = math.max(state.restEnd or 0, (isEmpty or isLimited) and state.windowEnd or 0)
  return due > 0 and due or nil
end

local function updateTimer(q, group)
  local all, state = q.grouping, group.state
  if state.windowEnd and state.windowEnd <= millis.now then
    state.windowEnd = nil
    state.starts = nil
  end
  if state.restEnd and state.restEnd <= millis.now then
    state.restEnd = nil
  end
  local due = groups.nextLook(all.rules, state)
  if due and due ~= state.timer then
    redis.call('ZADD', all.keys.timers, numbers.format(due), group.key)
    ready.signalAt(q, due)
  elseif not due and state.timer then
    redis.call('ZREM', all.keys.timers, group.key)
  end
  state.timer = due
end

-- Whether the state says nothing that is not so of any unknown group.
function groups.isBlank(state)
  return state.waiting == 0 and state.active == 0
    and not (state.timer or state.paused or state.concurrency or state.rateMax or state.weight)
end

local function encode(state)
  for field in pairs(state) do
    if field ~= 'waiting' and field ~= 'active' and field ~= 'inRing' then
      return cjson.encode(state)
    end
  end
  local layout = state.inRing and '{"waiting":%d,"active":%d,"inRing":true}' or '{"waiting":%d,"active":%d}'
  return string.format(layout, state.waiting, state.active)
end

-- Writes the groups that have been read. It runs when the call ends, and whoever reads the timers calls it first.
function groups.flush(q)
  local all, kept, blank = q.grouping, {}, {}
  if not all.loaded[1] then
    return
  elseif updateRing(all) then
    ready.signal(q)
  end
  for _, group in ipairs(all.loaded) do
    local state = group.state
    if state.timer or state.windowEnd or state.restEnd then
      updateTimer(q, group)
    end
    if not groups.isBlank(state) then
      kept[#kept + 1] = group.key
      kept[#kept + 1] = encode(state)
    elseif group.isStored then
      blank[#blank + 1] = group.key
    end
  end
  groups.write(all.keys.states, kept, blank)
  all.byKey, all.loaded = {}, {}
end

-- Reads the groups with these keys, of which there may be up to 1,000, in order to change them. Returns all by key.
function groups.load(q, keys)
  local all, unread = groups.open(q), {}
  for i = 1, #keys do
    unread[#unread + 1] = not all.byKey[keys[i]] and keys[i] or nil
  end
  local stored = unread[1] and redis.call('HMGET', all.keys.states, unpack(unread))
  for i, key in ipairs(unread) do
    if not all.byKey[key] then
      local group = {
        key = key, state = groups.parseState(stored[i]), isStored = stored[i],
        place = false, -- its new score in the ring
        share = 0, popped = false, used = 0, -- for the module turns: its jobs in this claim
      }
      all.byKey[key] = group
      all.loaded[#all.loaded + 1] = group
    end
  end
  queue.later(q, groups.flush)
  return all.byKey
end

function groups.get(q, key)
  return groups.open(q).byKey[key] or groups.load(q, { key })[key]
end

-- Reads the groups whose time has come, so that they join the ring or are forgotten.
function groups.wake(q)
  local timers = groups.open(q).keys.timers
  local due = redis.call('ZRANGEBYSCORE', timers, '-inf', require('clock').text, 'LIMIT', '0', WAKE_STEP)
  local byKey = groups.load(q, due)
  for _, key in ipairs(due) do
    -- So that the timer goes also if the state knows nothing of it.
    byKey[key].state.timer = 0
  end
end

-- When the next group is to be looked at, or nil.
function groups.nextDue(q)
  local timers = groups.open(q).keys.timers
  groups.flush(q)
  local score = redis.call('ZRANGE', timers, '0', '0', 'WITHSCORES')[2]
  return score and score + 0
end

-- One step of deleting all groups, for a queue that has no jobs. Returns whether it is done.
function groups.deleteSome(q)
  local keys = groups.open(q).keys
  local sample = redis.call('HRANDFIELD', keys.states, '500') or {}
  for _, key in ipairs(sample) do
    redis.call('UNLINK', groups.lineOf(q, key))
  end
  queue.each('HDEL', keys.states, sample)
  return #sample == 0
end

return groups
