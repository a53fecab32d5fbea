-- The clock as numbers, which most calls can do without.
local clock = require('clock')
local millis = {}

millis.now = tonumber(clock.text)
-- How far into now the call began, in microseconds.
millis.fraction = tonumber(clock.micros) % 1000
-- Delays count from here, so that they are never short by a fraction of a millisecond.
millis.ceiling = millis.fraction > 0 and millis.now + 1 or millis.now

return millis
