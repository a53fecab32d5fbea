-- Adds a batch of jobs, each of which stands or falls alone.
local intake = require('intake')
local jobs = require('jobs')

return intake.once(function(q, reply)
  local first
  intake.each(function(position, job, size, dataAt)
    local left = intake.count - position + 1
    local id, counter, outcome, detail
    if job.id or job.deid or job.parentKey or job.once then
      id, counter, outcome, detail = require('admission').add(q, left, job)
    else
      -- Nothing can stand in this job's way.
      counter = jobs.nextId(q, left, size)
      id = string.format('%d', counter)
      jobs.create(q, id, job, size and { size = size, counter = counter, dataAt = dataAt })
    end
    if counter and not first then
      first = counter - position + 1
      reply[1] = position == 1 and not job.id and id or string.format('%d', first)
    end
    if outcome or not job.id and counter ~= first + position - 1 then
      for i = 0, (size or 1) - 1 do
        local n = #reply
        reply[n + 1], reply[n + 2] = string.format('%d', position + i), outcome or 'added'
        reply[n + 3], reply[n + 4] = i == 0 and id or string.format('%d', counter + i), detail or ''
      end
    end
  end)
end)
