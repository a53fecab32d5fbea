-- Claiming from groups. Those in the ring take turns, and a turn is as many jobs as the group's weight.
local groups = require('groups')
local lines = require('lines')
local notices = require('notices')
local queue = require('queue')
local slots = require('slots')
local turns = {}

-- How long a group rests after its line could not be read, in milliseconds.
local AFTER_FAULT_MS = 1000
-- How many entries a call looks at behind one whose job another client has removed, since more are likely to be gone.
local PRUNE_STEP = 200

-- Counts a job against the group's turn. Returns whether that has ended it.
local function useTurn(state)
  if not (state.weight or state.turnUsed) then
    return true
  end
  local used = (state.turnUsed or 0) + 1
  state.turnUsed = used < (state.weight or 1) and used or nil
  return not state.turnUsed
end

-- Deals out room jobs among the groups at the front of the ring, and returns the group for each job. If the whole ring
-- is there, it goes round more than once.
local function deal(q, front, room, isWholeRing)
  local dealt, at, rules = queue.list(), 1, q.grouping.rules
  while #dealt < room and front[at] do
    local group = front[at]
    if group.share >= groups.room(rules, group.state) then
      at = at + 1
    else
      dealt[#dealt + 1] = group
      group.share = group.share + 1
      if useTurn(group.state) then
        groups.sendToBack(q, group)
        front[#front + 1] = isWholeRing and group or nil
        at = at + 1
      end
    end
  end
  return dealt
end

-- Takes a group's share off its line, as (entry, score) pairs.
local function pop(q, group)
  local state, count = group.state, group.share
  local countText = count == 1 and '1' or string.format('%d', count)
  local popped = notices.optional('ZPOPMIN', groups.lineOf(q, group.key), countText)
  if not popped then
    state.restEnd = require('millis').now + AFTER_FAULT_MS
    return {}
  end
  state.waiting = #popped == 2 * count and state.waiting - count or 0
  return popped
end

-- Takes the dealt jobs off their lines. Returns them as { id, ticket, group, rank }, and their ids.
local function popAll(q, dealt)
  local jobs, ids = queue.list(), queue.list()
  for _, group in ipairs(dealt) do
    group.popped = group.popped or pop(q, group)
    group.used = group.used + 2
    local entry, rank = group.popped[group.used - 1], group.popped[group.used]
    if entry then
      local id, ticket = lines.parse(entry)
      jobs[#jobs + 1] = { id = id, ticket = ticket, group = group, rank = rank }
      ids[#ids + 1] = id
    end
  end
  return jobs, ids
end

-- Returns those of the jobs that are still filed, and their ids; then the group of one that is not.
local function stillFiled(q, jobs, ids)
  local scores = ids[1] and redis.call('ZMSCORE', q.base .. 'delayed', unpack(ids))
  local filed, filedIds, staleGroup = queue.list(), queue.list(), nil
  for i, job in ipairs(jobs) do
    if lines.isScoreOf(scores[i], job.ticket) then
      filed[#filed + 1] = job
      filedIds[#filedIds + 1] = job.id
    else
      staleGroup = job.group
    end
  end
  return filed, filedIds, staleGroup
end

-- Starts the jobs, gives a slot to each that then runs, and puts back those for which the reply has no room.
local function startAll(q, jobs, ids, claim, start)
  local used, started = start(q, ids, claim)
  local running = 0
  for i, job in ipairs(jobs) do
    if i > used then
      lines.add(q, job.group, { job.rank, job.ticket .. job.id })
      ids[i] = nil
    elseif started[running + 1] == job.id then
      running = running + 1
      slots.take(q, job.group, job.id)
    end
  end
  queue.each('ZREM', q.base .. 'delayed', ids)
end

local function canAnyRun(rules, some)
  for _, group in ipairs(some) do
    if groups.room(rules, group.state) > 0 then
      return true
    end
  end
  return false
end

-- ready.take for a queue with groups. start also returns the ids of the jobs that now run.
function turns.take(q, claim, start)
  local all, room = groups.open(q), claim.room
  require('delayed').check(q)
  groups.wake(q)
  local keys = redis.call('ZRANGE', all.keys.ring, '0', string.format('%d', room - 1))
  local byKey, front = groups.load(q, keys), {}
  for i, key in ipairs(keys) do
    front[i] = byKey[key]
    front[i].state.inRing = true
  end
  local isWholeRing = #keys < room
  for _, group in ipairs(groups.newcomers(q)) do
    groups.sendToBack(q, group)
    front[#front + 1] = isWholeRing and group or nil
  end

  local jobs, ids, staleGroup = stillFiled(q, popAll(q, deal(q, front, room, isWholeRing)))
  startAll(q, jobs, ids, claim, start)
  if staleGroup then
    lines.prune(q, staleGroup.key, 0, PRUNE_STEP)
  end
  return isWholeRing and not canAnyRun(all.rules, front)
end

return turns
