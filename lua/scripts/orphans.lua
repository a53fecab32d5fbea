-- Deletes, of the given keys under the queue's prefix, those that belong to no job in any state, and replies with
-- their number. Takes (kind, name) pairs: a 'job' id, a deduplication 'id', or the id of a job that left a 'part'.
local call = require('call')
local queue = require('queue')
local removal = require('removal')
local state = require('state')

local candidates = call.rest()

-- Queue "prod" under "bull" shares its key prefix with every queue under "bull:prod".
local function isNestedQueue(q, name)
  local nested = q.base .. string.match(name, '^[^:]*')
  return redis.call('EXISTS', nested .. ':meta', nested .. ':id') > 0
end

local isOrphan = {}

function isOrphan.job(q, id)
  return queue.isJob(q.base .. id) and not (string.find(id, ':', 1, true) and isNestedQueue(q, id))
    and state.of(q, id) == 'unknown'
end

function isOrphan.part(q, id)
  return redis.call('EXISTS', q.base .. id) == 0 and not isNestedQueue(q, id)
end

function isOrphan.id(q, deid)
  local key = q.base .. 'de:' .. deid
  local owner = redis.pcall('GET', key)
  return type(owner) == 'string' and redis.call('PTTL', key) == -1 and redis.call('EXISTS', q.base .. owner) == 0
    and not isNestedQueue(q, 'de')
end

return call.once(function(q)
  local deleted = 0
  for i = 1, #candidates, 2 do
    local kind, name = candidates[i], candidates[i + 1]
    if isOrphan[kind](q, name) then
      if kind == 'id' then
        redis.call('DEL', q.base .. 'de:' .. name, q.base .. 'dn:' .. name)
      else
        removal.discard(q, { name }, 'soft')
      end
      deleted = deleted + 1
    end
  end
  return { deleted }
end)
