-- Records a client's default job options, and replies with all that are in use.
local call = require('call')
local contracts = require('contracts')

local key, defaults = call.args(2)

return call.once(function()
  return contracts.record(key, defaults)
end)
