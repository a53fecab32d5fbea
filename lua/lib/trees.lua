-- Adding the nodes of a flow, all or nothing.
local admission = require('admission')
local call = require('call')
local queue = require('queue')
local trees = {}

-- forEachJob gives each parent before its children. reply is as the add script has it.
function trees.add(forEachJob, count, reply)
  -- First find what would be refused. The children of a job that is kept as it is are left out.
  local nodes, fresh, kept, refusal = {}, {}, {}, nil
  forEachJob(function(position, id, name, data, opts, spec)
    local q, parentKey = queue.open(spec.queue), spec.parentKey
    local key, verdict, detail = q.base .. id, nil, nil
    if refusal or parentKey and kept[parentKey] then
      kept[key] = true
      return
    elseif parentKey and not fresh[parentKey] and not admission.isParent(parentKey) then
      verdict, detail = 'orphan', parentKey
    elseif redis.call('EXISTS', key) == 1 then
      verdict, detail = require('duplicates').judge(q, id, spec)
    end
    if verdict == 'skipped' then
      kept[key] = true
    elseif verdict and verdict ~= 'replaced' then
      refusal = { position, verdict, id, detail }
    end
    nodes[position], fresh[key] = { q, count - position + 1, id, name, data, opts, spec }, true
  end)
  if refusal then
    call.append(reply, refusal)
    return
  end

  for position = 1, count do
    local id, outcome, detail, _ = '', 'omitted', nil, nil
    if nodes[position] then
      id, _, outcome, detail = admission.add(unpack(nodes[position]))
    end
    if outcome then
      call.append(reply, { position, outcome, id, detail or '' })
    end
  end
end

return trees
