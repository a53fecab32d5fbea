-- Whole numbers as text.
local numbers = {}

-- Concatenation and tostring would keep 14 digits, %.0f is slow, and %d may have only 32 bits.
function numbers.format(n)
  if n >= 1e9 and n < 1e18 then
    local low = math.fmod(n, 1e9)
    return string.format('%d%09d', (n - low) / 1e9, low)
  end
  return string.format(n >= 0 and n < 1e9 and '%d' or '%.0f', n)
end

return numbers
