-- Connect, disconnect and marks for the identity KEYS[2]. Each replies with a
-- list of strings, whose first is the outcome.

local MAX_MARKS = 1024
local operation, receipt, shard, connection = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local p = load(KEYS[2], redis.call('GET', KEYS[2]))
local current = on_details('HGET', p, CONNECTION)
local steps = {}

local function connect_outcome()
  if p.phase == IN_TRANSIT then return 'moved' end
  if p.phase ~= CONNECTED then return 'new' end
  if p.holder ~= shard then return 'moved' end
  if connection ~= '' and connection == current then return 'unchanged' end
  return 'reconnected'
end

function steps.connect(mission, fresh_client, resume, ...)
  local outcome = connect_outcome()
  local displaces = outcome == 'moved' or outcome == 'reconnected'
  if has_ended(p, shard, connection) or (resume == '1' and displaces) then return {'stale', ''}, true end

  local keeps_marks = outcome == 'unchanged' or (outcome == 'moved' and fresh_client ~= '1')
  -- No UTF-8 text holds 0xFF, so it can part the previous holder from its connection.
  local reply = {outcome, outcome == 'moved' and p.holder .. '\255' .. (current or '') or ''}
  for _, module in ipairs({...}) do
    if not keeps_marks or on_details('HEXISTS', p, MARK .. module) == 0 then reply[#reply + 1] = module end
  end
  local won = #reply - 2
  if (keeps_marks and p.marks or 0) + won > MAX_MARKS then return {'too_many_marks'}, true end

  if not keeps_marks then
    on_details('DEL', p)
    p.marks = 0
  end
  for i = 3, #reply do on_details('HSET', p, MARK .. reply[i], '') end
  p.marks = p.marks + won
  if outcome == 'unchanged' then
    save(p)
  else
    if p.phase == CONNECTED then remember_ended(p, p.holder, current) end
    hand_to(p, shard, CONNECTED)
    save(p, CONNECTION, connection, MISSION, mission)
  end
  return reply
end

function steps.disconnect(transfer, window)
  local held_here = (p.phase == HELD or p.phase == CONNECTED) and p.holder == shard
  if not held_here or (connection ~= '' and connection ~= current) then
    remember_ended(p, shard, connection)
    return {'stale'}
  end
  remember_ended(p, shard, current)
  if transfer ~= '1' then
    clear(p)
    return {'cleared'}
  end
  leave_roster(p)
  p.phase, p.deadline = IN_TRANSIT, now + window
  save(p)
  return {'in_transit'}
end

function steps.mark(action, module, claim_id)
  local elsewhere = p.phase == CONNECTED and (p.holder ~= shard or (connection ~= '' and connection ~= current))
  if elsewhere or has_ended(p, shard, connection) then return {'stale'}, true end

  local field = MARK .. module
  local mark = on_details('HGET', p, field)
  local sets = not mark and (action == 'claim' or action == 'mark_sent')
  local releases = mark and action == 'release' and (claim_id == '' or claim_id == mark)
  if sets and p.marks >= MAX_MARKS then return {'too_many_marks'}, true end

  if sets then
    changed_by(p, shard)
    p.marks = p.marks + 1
    save(p, field, claim_id)
  elseif releases then
    changed_by(p, shard)
    p.marks = p.marks - 1
    on_details('HDEL', p, field)
    save(p)
  elseif p.phase ~= VACANT then
    save(p)
  end
  local send = (action == 'should_send' and not mark) or (action == 'claim' and (sets or (claim_id ~= '' and claim_id == mark)))
  return {send and 'send' or 'done'}, action == 'should_send'
end

return once(receipt, function() return steps[operation](unpack(ARGV, 6)) end)
