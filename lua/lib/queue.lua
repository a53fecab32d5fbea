-- A queue as one call sees it: its settings, its event stream, and the work put off until the call ends.
local queue = {}

-- An empty array with room for a small batch, since growing one costs more than a command. With few, for four values.
function queue.list(few)
  if few then
    return { nil, nil, nil, nil }
  end
  return { nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil, nil }
end

local opened, pending = {}, { nil, nil, nil, nil, nil, nil }

-- A limit as Node applies it, which takes any number.
local function bound(text)
  local n = text and tonumber(text)
  return n and n == n and math.ceil(n)
end

function queue.open(base)
  local q = opened[base]
  if not q then
    local meta = redis.call('HMGET', base .. 'meta', 'paused', 'opts.maxLenEvents', 'concurrency', 'max')
    -- The false ones are what other modules keep here; naming them sizes the table once.
    q = {
      base = base,
      paused = meta[1],
      eventCap = meta[2],
      concurrency = bound(meta[3]),
      rateMax = bound(meta[4]),
      events = false, back = false, finishing = false, lastId = false, lastReserved = false,
    }
    opened[base] = q
  end
  return q
end

-- Whether key holds a job. A caller's id may be that of any other key.
function queue.isJob(key)
  return redis.pcall('HEXISTS', key, 'data') == 1 and redis.call('HEXISTS', key, 'timestamp') == 1
end

-- Has step(q) run once, when the call ends.
function queue.later(q, step)
  if not q[step] then
    q[step] = true
    pending[#pending + 1] = step
    pending[#pending + 1] = q
  end
end

function queue.settle()
  local i = 1
  while pending[i] do
    pending[i](pending[i + 1])
    i = i + 2
  end
end

local function trimEvents(q)
  local cap = q.eventCap
  redis.call('XTRIM', q.events, 'MAXLEN', '~', cap and cap ~= '10000' and string.match(cap, '^%d+$') or '10000')
  if not cap then
    redis.call('HSET', q.base .. 'meta', 'opts.maxLenEvents', '10000')
  end
end

function queue.emit(q, ...)
  if not q.events then
    q.events = q.base .. 'events'
    queue.later(q, trimEvents)
  end
  redis.call('XADD', q.events, '*', 'event', ...)
end

-- Runs a command over any number of values, and returns the sum of its replies if they are numbers.
-- unpack cannot take many more than 1,000. key is nil for a command whose values are keys.
function queue.each(command, key, values)
  local sum, n = 0, #values
  for i = 1, n, 1000 do
    local last = i + 999 < n and i + 999 or n
    if key then
      sum = sum + redis.call(command, key, unpack(values, i, last))
    else
      sum = sum + redis.call(command, unpack(values, i, last))
    end
  end
  return sum
end

return queue
