-- Adds the nodes of a flow, all or nothing. Each parent comes before its children.
local admission = require('admission')
local call = require('call')
local intake = require('intake')
local queue = require('queue')

-- Returns the first refusal if there is one, and the set of the positions of the jobs that are left out: the
-- descendants of a job that is kept as it is.
local function examine()
  local fresh, kept, omitted, refusal = {}, {}, {}, nil
  intake.each(function(position, job)
    local q, id, parentKey = queue.open(job.queue), job.id, job.parentKey
    local key, verdict, detail = q.base .. id, nil, nil
    if refusal or parentKey and kept[parentKey] then
      kept[key], omitted[position] = true, true
      return
    elseif parentKey and not fresh[parentKey] and not admission.isParent(parentKey) then
      verdict, detail = 'orphan', parentKey
    elseif redis.call('EXISTS', key) == 1 then
      verdict, detail = require('duplicates').judge(q, id, job)
    end
    if verdict == 'skipped' then
      kept[key] = true
    elseif verdict and verdict ~= 'replaced' then
      refusal = { position, verdict, id, detail }
    end
    fresh[key] = true
  end)
  return refusal, omitted
end

return intake.once(function(_, reply)
  local refusal, omitted = examine()
  if refusal then
    call.append(reply, refusal)
    return
  end
  intake.each(function(position, job)
    local id, outcome, detail, _ = '', 'omitted', nil, nil
    if not omitted[position] then
      id, _, outcome, detail = admission.add(queue.open(job.queue), intake.count - position + 1, job)
    end
    if outcome then
      call.append(reply, { position, outcome, id, detail or '' })
    end
  end)
end)
