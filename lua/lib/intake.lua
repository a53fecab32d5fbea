-- The jobs that a call brings, as wire.AppendJobs has them, with the names that jobs.create knows.
local call = require('call')
local intake = {}

-- Calls visit(position, job) for each of count jobs, with the same table every time. A run is visited once, with its
-- size and the place in ARGV of its data.
function intake.each(count, visit)
  local argv, at, position, job = ARGV, call.span(0), 1, { name = '', opts = '', data = '', id = false }
  while position <= count do
    local field, value = argv[at], argv[at + 1]
    at = at + 2
    if field == 'data' or field == 'run' then
      local size = field == 'run' and value + 0
      job.data = value
      visit(position, job, size, at)
      at, position = at + (size or 0), position + (size or 1)
    else
      -- The empty text stands for none, except where every job has a value.
      job[field] = (value ~= '' or field == 'name' or field == 'opts') and value
    end
  end
end

return intake
