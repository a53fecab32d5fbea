-- Creates the jobs that follow claimed ones in their schedules. For each it replies 'ok', 'stale' (the claimed job
-- is not the newest, or its scheduler is gone) or 'taken' (the next id exists, which ends the schedule).
-- plan has next, a time, or every and offset; legacy marks a BullMQ 5 repeatable job in descriptor form.
local batch = require('batch')
local call = require('call')
local queue = require('queue')
local schedulers = require('schedulers')

local function advance(q, left)
  local job, claimedId, plan = schedulers.takeJob(), call.args(1), batch.object()
  local scheduler = job.scheduler
  local key, previous = q.base .. 'repeat:' .. scheduler, schedulers.current(q, scheduler)
  local stored = redis.call('HMGET', key, 'name', 'data', 'every', 'offset', 'ic')
  local legacy = plan.legacy and not stored[5] and plan.legacy
  local stem = legacy and legacy.stem or scheduler
  if not previous or claimedId ~= schedulers.jobId(stem, previous) then
    return 'stale'
  end

  local name, data = stored[1], stored[2]
  -- A repeatable job of BullMQ 5 has no template: its data travels from job to job.
  if not name or not data and not stored[5] then
    local claimed = redis.call('HMGET', q.base .. claimedId, 'name', 'data')
    name, data = name or claimed[1] or '', claimed[2]
    if data and data ~= '{}' and not legacy then
      redis.call('HSET', key, 'data', data)
    end
  end
  local every = tonumber(stored[3] or '0') or 0
  local time = legacy and legacy.next or plan.next
    or schedulers.following(previous, every > 0 and every or plan.every, tonumber(stored[4] or plan.offset or 0) or 0)
  local id = schedulers.jobId(stem, time)
  if redis.call('EXISTS', q.base .. id) == 1 then
    queue.emit(q, 'duplicated', 'jobId', id)
    return 'taken'
  end
  if not legacy then
    redis.call('HINCRBY', key, 'ic', '1')
  end
  job.name, job.data = name, data or '{}'
  schedulers.createJob(q, left, id, time, job, legacy or plan.next)
  return 'ok'
end

return batch.once(advance)
