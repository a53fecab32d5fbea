-- Jobs that a worker holds: the active list and the locks.
local clock = require('clock')
local queue = require('queue')
local ready = require('ready')
local active = {}

-- A claim stops once its jobs' data is this large.
local CLAIM_BYTES = 2097152

-- Appends a job's id, the size of its hash, and the hash to reply. Returns the size of the data, or nil if the job
-- has vanished, then its ats field.
function active.describe(q, id, reply)
  local hash = redis.pcall('HGETALL', q.base .. id)
  local n, size, bytes, started = #reply, type(hash) == 'table' and #hash or 0, nil, nil
  reply[n + 1], reply[n + 2] = id, size
  n = n + 2
  for i = 1, size, 2 do
    local field, value = hash[i], hash[i + 1]
    reply[n + i], reply[n + i + 1] = field, value
    if field == 'data' then
      bytes = #value
    elseif field == 'ats' then
      started = value
    end
  end
  return bytes, started
end

-- Starts the given ready jobs, in order, for claim: { token, lockMs, name, room, bytes, reply, ids }.
-- Returns how many of them it used up.
local function start(q, ids, claim)
  local base, started, used = q.base, {}, 0
  while ids[used + 1] and claim.bytes < CLAIM_BYTES do
    used = used + 1
    local id = ids[used]
    -- An id that starts with "0:" is a wake-up signal of BullMQ 4.
    if string.byte(id) ~= 48 or string.byte(id, 2) ~= 58 then
      local bytes, before = active.describe(q, id, claim.reply)
      claim.ids[#claim.ids + 1] = id
      if bytes then
        local key = base .. id
        local ats = before and string.format('%d', (tonumber(string.match(before, '^%d+') or '0')) + 1) or '1'
        redis.call('SET', key .. ':lock', claim.token, 'PX', claim.lockMs)
        if claim.name == '' then
          redis.call('HSET', key, 'processedOn', clock.text, 'ats', ats)
        else
          redis.call('HSET', key, 'processedOn', clock.text, 'ats', ats, 'pb', claim.name)
        end
        queue.emit(q, 'active', 'jobId', id, 'prev', 'waiting')
        started[#started + 1] = id
        claim.bytes = claim.bytes + bytes
      end
    end
  end
  queue.each('LPUSH', base .. 'active', started)
  claim.room = claim.room - #started
  return used
end

-- Claims up to claim.room jobs. Returns whether it has left no ready job behind.
function active.claim(q, claim)
  ready.flush(q)
  local wait, prioritized, asked = q.base .. 'wait', q.base .. 'prioritized', claim.room
  local tail, ids = redis.call('LRANGE', wait, string.format('%d', -asked), '-1'), {}
  for i = 1, #tail do
    ids[i] = tail[#tail + 1 - i]
  end
  if #ids > 0 then
    local used = start(q, ids, claim)
    redis.call('LTRIM', wait, '0', string.format('%d', -used - 1))
    if used == asked or used < #ids then
      return false
    end
  end

  asked = claim.room
  ids = redis.call('ZRANGE', prioritized, '0', string.format('%d', asked - 1))
  if #ids == 0 then
    if #tail == 0 then
      redis.call('DEL', q.base .. 'pc')
    end
    return true
  end
  local used = start(q, ids, claim)
  if used > 0 then
    redis.call('ZREMRANGEBYRANK', prioritized, '0', string.format('%d', used - 1))
  end
  return used == #ids and used < asked
end

-- Takes jobs off the active list and deletes their locks. Returns the set of those that were not on the list.
function active.release(q, ids, locks)
  local key, absent, left = q.base .. 'active', {}, #ids
  queue.each('DEL', nil, locks)
  queue.each('SREM', q.base .. 'stalled', ids)
  for i = 1, left do
    absent[ids[i]] = true
  end
  -- Jobs tend to finish in the order in which they began, and then one trim does for many removals.
  if left > 3 then
    local tail = redis.call('LRANGE', key, -left, '-1')
    local last = #tail
    while last > 0 and absent[tail[last]] do
      absent[tail[last]] = nil
      last = last - 1
    end
    redis.call('LTRIM', key, '0', last - #tail - 1)
  end
  for i = 1, left do
    if absent[ids[i]] and redis.call('LREM', key, '-1', ids[i]) == 1 then
      absent[ids[i]] = nil
    end
  end
  return absent
end

return active
