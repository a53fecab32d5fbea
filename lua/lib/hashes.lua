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

return hashes
