-- Redis's clock, read once per call, so that no host's clock can shift a delay.
local time = redis.call('TIME')
local micros = tonumber(time[2])
local clock = {}

-- Concatenation and tostring would keep 14 digits.
function clock.format(n)
  return string.format('%.0f', n)
end

clock.now = time[1] * 1000 + math.floor(micros / 1000)
clock.text = time[1] .. string.sub('00000' .. time[2], -6, -4)
-- How far into clock.now the call began, in microseconds.
clock.fraction = micros % 1000
-- Delays count from here, so that they are never short by a fraction of a millisecond.
clock.ceiling = clock.fraction > 0 and clock.now + 1 or clock.now

return clock
