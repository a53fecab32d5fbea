-- The reader of listings.
local call = require('call')
local series = require('series')
local pages = {}

local base = KEYS[1]

-- A page of jobs ends once their data is this large.
local PAGE_BYTES = 4194304

-- A page of a container. The cursor is the first id not yet returned, so that the caller may remove those it has
-- seen. Replies with the next cursor and its place, then for each job its place or score and its hash, which is
-- under keyPrefix.
function pages.page()
  local container, keyPrefix, count, anchor, place, descending = call.args(6)
  count = tonumber(count)
  local entries = require('cursors').entries(container, count, anchor, place, descending == '1')
  local reply, bytes = { '', '' }, 0
  for i = 1, #entries, 2 do
    if i > 2 * count or bytes > PAGE_BYTES then
      reply[1], reply[2] = entries[i], require('cursors').placeOf(container, entries[i], entries[i + 1])
      break
    end
    reply[#reply + 1] = entries[i + 1]
    bytes = bytes + (series.describe(reply, entries[i], base .. keyPrefix .. entries[i]) or 0)
  end
  return reply
end

return pages
