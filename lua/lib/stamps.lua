-- A stamp sums up a job, so that an operation can tell whether it has changed since a search found it.
local stamps = {}

-- With withData, a change to the job's data counts too.
function stamps.of(key, withData)
  local values = redis.call('HMGET', key, 'timestamp', 'ats', 'finishedOn', withData and 'data' or 'name')
  for i = 1, 4 do
    values[i] = values[i] or ''
  end
  return redis.sha1hex(table.concat(values, ' '))
end

return stamps
