-- A job's hash and the keys that go with it.
local hashes = {}

-- The keys besides its hash that make up the job at key.
function hashes.parts(key)
  return key .. ':logs', key .. ':processed', key .. ':failed', key .. ':dependencies', key .. ':unsuccessful'
end

-- Deletes those. Most jobs have none, and to look is cheaper than to delete.
function hashes.deleteParts(key)
  if redis.call('EXISTS', hashes.parts(key)) > 0 then
    redis.call('UNLINK', hashes.parts(key))
  end
end

return hashes
