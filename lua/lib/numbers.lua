-- Whole numbers as text. Concatenation and tostring would keep 14 digits.
local numbers = {}

-- %d is twice as fast as %.0f, but has only as many bits as the server's long.
local LONG = string.format('%d', 2 ^ 40) == '1099511627776' and 2 ^ 63 or 2 ^ 31

function numbers.format(n)
  return string.format(-LONG < n and n < LONG and '%d' or '%.0f', n)
end

return numbers
