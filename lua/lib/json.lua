-- Reads JSON that other clients wrote, and that may be anything.
local json = {}

-- The object in text, or an empty one.
function json.object(text)
  local ok, value = pcall(cjson.decode, text)
  return ok and type(value) == 'table' and value or {}
end

function json.number(value)
  return type(value) == 'number' and value or 0
end

return json
