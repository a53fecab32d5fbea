-- Shortens the life of the given keys of yoke's own.
local call = require('call')

local lifeMs = call.args(1)
local keys = call.rest()

return call.once(function()
  for i = 1, #keys do
    redis.call('PEXPIRE', keys[i], lifeMs)
  end
  return { 'ok' }
end)
