-- Redis's clock, read once per call, so that no host's clock can shift a delay. For arithmetic, see millis.
local time = redis.call('TIME')
local clock = {}

clock.micros = time[2]
-- Unix milliseconds.
clock.text = time[1] .. string.sub(#time[2] == 6 and time[2] or '00000' .. time[2], -6, -4)

return clock
