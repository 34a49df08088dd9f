-- The connect step, and the answer to how far its hand-over is.

local function connect_outcome(p, shard, connection)
  if p.phase == IN_TRANSIT then return 'moved' end
  if p.phase ~= CONNECTED then return 'new' end
  if p.holder ~= shard then return 'moved' end
  if connection ~= '' and connection == p.connection then return 'unchanged' end
  return 'reconnected'
end

-- A resume yields to the stay that the store has, unless it knows itself to be newer. A
-- local stay that yields costs the player their game, so it yields to none that has ended.
local function resume_yields(p, request)
  if request.is_local and p.phase == IN_TRANSIT then return false end
  local age = request.age
  local stay = find_stay(p, p.holder, p.connection)
  local began = stay and stay.began or p.since
  return age == 0 or now - age <= began
end

-- Ends the current stay for a new one. A shard hands over to itself without the store:
-- then the result is the lifts that go along with its table.
local function displace(p, request)
  remember_ended(p, p.holder, p.connection)
  local stay = current_stay(p)
  if p.is_local and not (request.is_local and p.holder == request.shard) then
    stay.owes_since = now
    return nil
  end
  forget_stay(p, p.holder, p.connection)
  return p.is_local and stay.lifts
end

-- Forgives old debts. Returns what the new stay hears once the rest are paid, or nil
-- if nothing is owed.
local function review_debts(p)
  local debts, handover = debts_of(p), nil
  for i, debt in ipairs(debts) do
    if now >= debt.owes_since + DEBT_LIFE then
      forget_stay(p, debt.shard, debt.connection)
    elseif #debts - i >= MAX_DEBTS then
      forget_stay(p, debt.shard, debt.connection)
      handover = 'missed'
    else
      handover = handover or 'complete'
    end
  end
  return handover
end

local function begin_stay(p, request)
  local lifts = p.phase == CONNECTED and displace(p, request)
  -- A debt can be this stay's own, if the store has forgotten that it ended.
  forget_stay(p, request.shard, request.connection)
  local handover = review_debts(p)
  hand_to(p, request.shard, CONNECTED)
  p.connection = request.connection
  p.is_local = request.is_local
  p.awaiting = handover ~= nil
  if lifts then current_stay(p).lifts = lifts end
  if handover then current_stay(p).handover = handover end
  if request.age > 0 then current_stay(p).began = now - request.age end
  save(p, CONNECTION, request.connection, MISSION, request.mission)
  save_stays(p)
end

-- No UTF-8 text holds 0xFF, so it can part the holder from its connection. A third
-- part says that the stay was local and has been transferred.
local function previous_stay(p)
  local transferred = p.is_local and p.phase == IN_TRANSIT
  return p.holder .. '\255' .. p.connection .. (transferred and '\255' or '')
end

-- Replies with the outcome, the previous stay if it moved, and the claims that it won.
-- This reply is kept in a receipt, which nodes of format 1 may read.
local function connect(p, request)
  local outcome = connect_outcome(p, request.shard, request.connection)
  local displaces = outcome == 'moved' or outcome == 'reconnected'
  if has_ended(p, request.shard, request.connection) or (request.resume and displaces and resume_yields(p, request)) then
    return {'stale', ''}
  end

  local keeps_marks = outcome == 'unchanged' or (outcome == 'moved' and not request.fresh_client)
  local reply = {outcome, outcome == 'moved' and previous_stay(p) or ''}
  -- A local connect may be repeated after its receipt is gone, so its marks name it.
  local claim_id = request.is_local and request.receipt or ''
  local added = 0
  for _, module in ipairs(request.claim) do
    local winner = keeps_marks and on_details('HGET', p, MARK .. module)
    if not winner then added = added + 1 end
    if not winner or winner == request.receipt then reply[#reply + 1] = module end
  end
  if (keeps_marks and p.marks or 0) + added > MAX_MARKS then return {'too_many_marks'}, true end

  if not keeps_marks then
    on_details('DEL', p)
    p.marks = 0
  end
  for i = 3, #reply do on_details('HSET', p, MARK .. reply[i], claim_id) end
  p.marks = p.marks + added
  if outcome == 'unchanged' then
    p.is_local = request.is_local
    save(p)
  else
    begin_stay(p, request)
  end
  return reply
end

-- Returns the state of the current stay's hand-over, the microseconds that it may yet
-- take, and the shard and connection of each stay that owes.
local function handover_of(p)
  local stay = find_stay(p, p.holder, p.connection)
  local owing = {}
  for _, debt in ipairs(debts_of(p)) do
    owing[#owing + 1] = debt.shard
    owing[#owing + 1] = debt.connection
  end
  if #owing == 0 then return stay and stay.handover or 'none', 0, owing end
  local left = p.since + HANDOVER_WAIT - now
  if left > 0 then return 'pending', left, owing end
  if p.awaiting then
    p.awaiting = false
    write(p, 'KEEPTTL')
  end
  return 'missed', 0, owing
end

-- The connect itself happens once. What follows it in the reply is worked out anew for
-- each repeat: 1 if it is a repeat, the three results of handover_of, the intervals, and
-- the stay's lifts if it has any.
function steps.connect(p, receipt, shard, connection, mission, fresh_client, resume, is_local, age, intervals, last_lift, ...)
  local request = {
    receipt = receipt, shard = shard, connection = connection, mission = mission, claim = {...}, age = tonumber(age),
    fresh_client = fresh_client == '1', resume = resume == '1', is_local = is_local == '1',
  }
  load_stays(p)
  local reply, repeated = once(base_of(p), receipt, function() return connect(p, request) end)
  if reply[1] == 'stale' or reply[1] == 'too_many_marks' then return {reply} end
  if not is_current(p, shard, connection) then
    -- A local stay that has been displaced since must not begin to decide.
    return request.is_local and {{'stale', ''}} or {reply, 1, 'none', 0, {}, ''}
  end

  local handover, left, owing = handover_of(p)
  local open = request.is_local and handover ~= 'pending' and list_intervals(p) or ''
  if request.is_local and intervals ~= '' then
    take_intervals(p, shard, connection, intervals, last_lift)
    save(p)
  end
  local stay = find_stay(p, shard, connection)
  return {reply, repeated and 1 or 0, handover, left, owing, open, stay and stay.lifts}
end

