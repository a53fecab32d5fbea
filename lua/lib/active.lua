-- Jobs that a worker holds: the active list and the locks.
local clock = require('clock')
local notices = require('notices')
local queue = require('queue')
local ready = require('ready')
local series = require('series')
local active = {}

-- A claim stops once its jobs' data is this large.
local CLAIM_BYTES = 2097152

function active.count(q)
  return redis.call('LLEN', q.base .. 'active')
end

-- Locks a job, and counts the attempt as started. starts is its count so far, as it is stored.
local function lock(q, id, key, claim, starts)
  local count = starts and string.format('%d', tonumber(string.match(starts, '^%d+') or '0') + 1) or '1'
  redis.call('SET', key .. ':lock', claim.token, 'PX', claim.lockMs)
  if claim.name == '' then
    redis.call('HSET', key, 'processedOn', clock.text, 'ats', count)
  else
    redis.call('HSET', key, 'processedOn', clock.text, 'ats', count, 'pb', claim.name)
  end
  if q.groups then
    -- By this field, health checks tell a claim that has obeyed the groups from one that has not.
    queue.emit(q, 'active', 'jobId', id, 'prev', 'waiting', 'grouped', '1')
  else
    queue.emit(q, 'active', 'jobId', id, 'prev', 'waiting')
  end
end

-- series.describe for a worker that reads the hashes by itself. The reply gets the id, whether the job exists, and the
-- name of its previous worker, which the claim overwrites.
local function mention(reply, id, key)
  local stored = redis.pcall('HMGET', key, 'ats', 'reopened', 'pb')
  local size = not stored.err and redis.call('HSTRLEN', key, 'data')
  local exists = size and (size > 0 or redis.call('HEXISTS', key, 'data') == 1)
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3] = id, exists and '1' or '0', stored[3] or ''
  return exists and size, stored[1], stored[2]
end

-- Starts the given jobs in order, for as long as the reply has room. Returns how many of the ids it has used,
-- and those of the jobs that now run.
local function start(q, ids, claim)
  local reply, claimed, bytes = claim.reply, claim.ids, claim.bytes
  local started, used = queue.list(#ids <= 4), 0
  while used < #ids and bytes < CLAIM_BYTES do
    used = used + 1
    local id = ids[used]
    local key = q.base .. id
    local replyLength = #reply
    local size, starts, isReopened
    if claim.idsOnly then
      size, starts, isReopened = mention(reply, id, key)
    else
      size, starts, isReopened = series.describe(reply, id, key)
    end
    if not size then
      -- The job has vanished, which the worker reports.
      claimed[#claimed + 1] = id
    elseif isReopened and require('parents').holdBack(q, id) then
      series.retract(reply, replyLength)
    else
      lock(q, id, key, claim, starts)
      claimed[#claimed + 1] = id
      started[#started + 1] = id
      bytes = bytes + size
    end
  end
  queue.each('LPUSH', q.base .. 'active', started)
  claim.room = claim.room - #started
  claim.bytes = bytes
  return used, started
end

-- Claims up to claim.room jobs, for claim: { token, lockMs, name, room, bytes, reply, ids, idsOnly }. They are
-- described in reply, and their ids appended to ids. Returns whether it has left no ready job behind.
function active.claim(q, claim)
  if not q.isActiveSound then
    queue.probe('LLEN', q.base .. 'active')
  end
  if q.groups then
    return require('turns').take(q, claim, start)
  end
  return ready.take(q, claim, start)
end

-- ids come oldest first, and often make up most of the end of the list. Then one trim does for many removals, and the
-- few others are put back. Returns how many of the first ids it has removed.
local function trim(key, ids)
  local tail = queue.probe('LRANGE', key, string.format('%d', -#ids), '-1')
  local size, found, trimmed, cut = #tail, 0, 0, 0
  for depth = 1, size do
    if tail[size + 1 - depth] == ids[found + 1] then
      found = found + 1
      if 2 * found > depth then
        trimmed, cut = found, depth
      end
    end
  end
  if cut > 0 then
    redis.call('LTRIM', key, '0', string.format('%d', -cut - 1))
  end
  if cut > trimmed then
    -- Newest first, so that the others keep their order.
    local newest = trimmed
    for i = size - cut + 1, size do
      if tail[i] == ids[newest] then
        newest = newest - 1
      else
        redis.call('RPUSH', key, tail[i])
      end
    end
  end
  return trimmed
end

local function locksOf(q, ids)
  local locks = {}
  for i = 1, #ids do
    locks[i] = q.base .. ids[i] .. ':lock'
  end
  return locks
end

-- The one way out of the active list. It also deletes the jobs' locks, whose keys a caller that has them may give.
-- Returns the set of the ids that were not on the list, if any.
function active.leave(q, ids, locks)
  local key, count, absent = q.base .. 'active', #ids, nil
  if count == 0 then
    return nil
  end
  local trimmed = count > 3 and trim(key, ids) or 0
  for i = trimmed + 1, count do
    if queue.probe('LREM', key, '-1', ids[i]) == 0 then
      absent = absent or {}
      absent[ids[i]] = true
    end
  end
  q.isActiveSound = true
  queue.each('DEL', nil, locks or locksOf(q, ids))
  notices.optional('SREM', q.base .. 'stalled', unpack(ids))
  return absent
end

-- Takes back a job that has left a container and cannot enter the next. It has no lock, so a stall check will find it.
function active.takeBack(q, id)
  redis.call('RPUSH', q.base .. 'active', id)
end

return active
