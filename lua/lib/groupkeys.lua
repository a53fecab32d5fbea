-- Which group a job belongs to.
local constants = require('constants')
local groupkeys = {}

-- Node stores a number in a job's options with 14 digits.
local ROUNDED_FROM = 1e14

local function decode(text)
  local done, value = pcall(cjson.decode, text)
  if not done then
    -- cjson refuses half of a surrogate pair, which JavaScript writes for a text that was cut in the middle of one.
    done, value = pcall(cjson.decode, (string.gsub(text, '\\u[dD][89a-fA-F]%x%x', '\\ufffd')))
  end
  return done and value
end

local function follow(value, path)
  local found = value
  for i = 1, #path do
    found = type(found) == 'table' and found[path[i]]
  end
  return found
end

-- The plain text or short integer under a key at the top of data, if it comes before anything nested or escaped. It
-- mostly does, and that spares decoding the payload, which takes Redis 20 microseconds for each kilobyte.
local function glance(data, name)
  local _, last = string.find(data, '"' .. name .. '":', 1, true)
  local before = last and string.sub(data, 1, last - #name - 3)
  if not before or not (before == '{' or string.find(before, '^{[^{%[\\]*,$')) then
    return nil
  end
  local text = string.match(data, '^"([^"\\]*)"', last + 1)
  local digits = not text and string.match(data, '^([1-9]%d*)[,}]', last + 1)
  return text or digits and #digits <= 15 and digits or nil
end

local function valueIn(data, path)
  return not path[2] and glance(data, path[1]) or follow(decode(data), path)
end

-- A JSON value as a key, or nil if it cannot be one.
local function asKey(value)
  if type(value) == 'string' and #value > constants.LONGEST_GROUP_KEY then
    return 'sha1:' .. redis.sha1hex(value)
  elseif type(value) == 'string' then
    return value ~= '' and value or nil
  elseif type(value) == 'number' and value % 1 == 0 then
    return require('numbers').format(value)
  end
end

local function isRoundedFrom(given, exact)
  local number = type(exact) == 'string' and string.find(exact, '^-?%d+$') and exact + 0 or exact
  return type(number) == 'number' and string.format('%.13e', number) == string.format('%.13e', given)
end

-- The key of a job with this data and these options, under the rules; or nil.
function groupkeys.of(rules, data, opts)
  local given = opts and string.find(opts, '"group"', 1, true) and follow(decode(opts), { 'group', 'id' })
  local mayBeRounded = type(given) == 'number' and math.abs(given) >= ROUNDED_FROM
  if asKey(given) and not mayBeRounded then
    return asKey(given)
  end
  local inData = rules.by and valueIn(data, rules.by)
  if mayBeRounded and not isRoundedFrom(given, inData) then
    return asKey(given)
  end
  return asKey(inData)
end

-- The key of a stored job, which keeps the one that it was first filed under. That of the default group is ''.
-- It also returns the size of the data, which it has had to read.
function groupkeys.read(rules, jobKey)
  local stored = redis.pcall('HMGET', jobKey, 'group', 'data', 'opts')
  return stored[1] or stored[2] and groupkeys.of(rules, stored[2], stored[3]) or '', #(stored[2] or '')
end

return groupkeys
