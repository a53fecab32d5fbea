-- Cancels a job. Replies with the word of cancelling.stop, or a refusal.
local call = require('call')
local cancelling = require('cancelling')
local state = require('state')

local id, endingText, inboxPrefix = call.args(3)

return call.checked(function(q)
  local container = require('queue').isJob(q.base .. id) and state.of(q, id)
  if not container or container == 'completed' or container == 'failed' or container == 'unknown' then
    return state.refusal(q, id, container)
  end
  return { cancelling.stop(q, id, container, endingText, inboxPrefix) }
end)
