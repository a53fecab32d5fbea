-- A job's hash and the keys that go with it.
local hashes = {}

-- Appends to keys those that make up the job at key. A job that has just completed has no pending or failed
-- children, so with completed, those two sets are left out.
function hashes.gather(keys, key, completed)
  local n = #keys
  keys[n + 1], keys[n + 2], keys[n + 3], keys[n + 4] = key, key .. ':logs', key .. ':processed', key .. ':failed'
  if not completed then
    keys[n + 5], keys[n + 6] = key .. ':dependencies', key .. ':unsuccessful'
  end
  return keys
end

-- Appends to reply an id, the size of the hash at prefix .. id, and that hash. For a job it returns the size of the
-- data, or nil if the job has vanished, and then its ats field.
function hashes.describe(prefix, id, reply)
  local hash = redis.pcall('HGETALL', prefix .. id)
  local n, size, bytes, started = #reply + 2, type(hash) == 'table' and #hash or 0, nil, nil
  reply[n - 1], reply[n] = id, size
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

return hashes
