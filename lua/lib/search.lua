-- The reader of searches. It passes over the jobs that cannot match, so that they never leave the server. Go decides
-- about the others.
local call = require('call')
local cursors = require('cursors')
local queue = require('queue')
local search = {}

local base = KEYS[1]

-- A call stops after this much work, which takes Redis about 3 ms. To pass over a job is 1, and to send one SEND_COST.
-- Each BYTES_PER_UNIT bytes that are read add 1.
local BUDGET, SEND_COST, BYTES_PER_UNIT = 1500, 4, 800

local work = 0

-- Whether the field of a clue has one of its texts: see store.Clue.
local function hasClue(key, clue)
  local value = redis.pcall('HGET', key, clue.field)
  if type(value) ~= 'string' then
    return false
  end
  work = work + #value / BYTES_PER_UNIT
  if clue.lower then
    value = string.lower(value)
  end
  for i = 1, #clue.anyOf do
    if string.find(value, clue.anyOf[i], 1, true) then
      return true
    end
  end
  return false
end

local function mayMatch(key, query, rules)
  local clues = query.clues
  for i = 1, #clues do
    if not hasClue(key, clues[i]) then
      return false
    end
  end
  if query.group then
    local group, bytes = require('groupkeys').read(rules, key)
    work = work + SEND_COST + bytes / BYTES_PER_UNIT
    return group == query.group
  end
  return true
end

-- The names and values of the fields that the query asks for, and the size of the data. It is nil for no job.
local function readHash(key, query)
  local dataSize = redis.pcall('HSTRLEN', key, 'data')
  if type(dataSize) ~= 'number' or dataSize == 0 and not queue.isJob(key) then
    return nil
  elseif not query.fields then
    return redis.call('HGETALL', key), dataSize
  end
  local hash, values = {}, redis.call('HMGET', key, unpack(query.fields))
  for i = 1, #values do
    if values[i] then
      hash[#hash + 1] = query.fields[i]
      hash[#hash + 1] = values[i]
    end
  end
  if dataSize <= query.largestData then
    hash[#hash + 1] = 'data'
    hash[#hash + 1] = redis.call('HGET', key, 'data')
  end
  return hash, dataSize
end

-- Appends the job whose id is entries[i], as store.parseCandidate reads it.
local function send(reply, entries, i, query, container)
  local key = base .. entries[i]
  local hash, dataSize = readHash(key, query)
  if not hash then
    return
  end
  local stamp = query.stamp and require('stamps').of(key, query.stampData) or ''
  local token = container == 'active' and redis.pcall('GET', key .. ':lock')
  local following = entries[i + 2]
  local place = following and query.cursors and cursors.placeOf(container, following, entries[i + 3])
  call.append(reply, {
    entries[i], entries[i + 1], following or '', place or '', (i + 1) / 2,
    dataSize, stamp, type(token) == 'string' and token or '', #hash,
  })
  local length, bytes = #reply, 0
  for n = 1, #hash do
    reply[length + n] = hash[n]
    bytes = bytes + #hash[n]
  end
  work = work + SEND_COST + bytes / BYTES_PER_UNIT
end

-- A step of a search through a container, or with the query's id, a look at that job alone. The query is a
-- store.Query. Replies with the next cursor and its place, how many jobs it has looked at, and those that may match.
function search.search()
  local container, count, anchor, place, descending, queryText = call.args(6)
  count = tonumber(count)
  local query, rules = cjson.decode(queryText), nil
  if query.group then
    rules = require('json').object(queue.open(base).groups or query.rules)
  end
  local entries
  if query.id then
    entries = { query.id, container == 'delayed' and redis.call('ZSCORE', base .. container, query.id) or '0' }
  else
    local searched = require('ready').searchedAs(base, container)
    entries = searched and cursors.entries(searched, count, anchor, place, descending == '1') or {}
  end
  local reply, seen = { '', '', 0 }, 0
  for i = 1, #entries, 2 do
    if seen == count or work > BUDGET then
      reply[1], reply[2] = entries[i], cursors.placeOf(container, entries[i], entries[i + 1])
      break
    end
    seen = seen + 1
    work = work + 1
    if mayMatch(base .. entries[i], query, rules) then
      send(reply, entries, i, query, container)
    end
  end
  reply[3] = seen
  return reply
end

return search
