-- The other steps on an identity, and the loop that runs them all. A step replies with
-- a list whose first item is a list of strings, which starts with the outcome.

-- A displaced local stay hands over. It may be the last thing known of the identity.
local function pay_debt(p, shard, connection, intervals, last_lift)
  take_intervals(p, shard, connection, intervals, last_lift)
  forget_stay(p, shard, connection)
  p.awaiting = p.awaiting and #debts_of(p) > 0
  if p.phase == VACANT then write_vacant(p) else save(p) end
  save_stays(p)
end

local function disconnect(p, shard, connection, transfer, intervals, last_lift)
  load_stays(p)
  local held_here = (p.phase == HELD or p.phase == CONNECTED) and p.holder == shard
  if not held_here or (connection ~= '' and connection ~= p.connection) then
    remember_ended(p, shard, connection)
    if find_stay(p, shard, connection) then pay_debt(p, shard, connection, intervals, last_lift) end
    return {'stale'}
  end

  remember_ended(p, shard, p.connection)
  if transfer and p.is_local then take_intervals(p, shard, p.connection, intervals, last_lift) end
  forget_stay(p, shard, p.connection)
  save_stays(p)
  if not transfer then
    log_out(p)
    return {'cleared'}
  end
  leave_roster(p)
  p.phase, p.deadline, p.late = IN_TRANSIT, now + TRANSFER_WINDOW, false
  save(p)
  return {'in_transit'}
end

function steps.disconnect(p, receipt, shard, connection, transfer, intervals, last_lift)
  local reply = once(base_of(p), receipt, function()
    return disconnect(p, shard, connection, transfer == '1', intervals, last_lift)
  end)
  return {reply}
end

-- Writes behind what a local stay has opened. A repeat can only lengthen an interval.
function steps.opened(p, shard, connection, intervals, last_lift)
  load_stays(p)
  local stay = find_stay(p, shard, connection)
  local owes = stay and stay.owes_since
  if not owes and not (p.is_local and is_current(p, shard, connection)) then return {{'stale'}} end
  take_intervals(p, shard, connection, intervals, last_lift)
  if p.phase == VACANT then write_vacant(p) else save(p) end
  return {{'done'}}
end

-- attempt is packed by AppendAttempt.
function steps.take_back(p, attempt)
  local _, opener, key, _, length_ms = read('>Bc8Hc0Hc0I4', attempt)
  if take_back_interval(p, key, opener, length_ms * 1000) then write(p, 'KEEPTTL') end
  return {{'done'}}
end

local function mark(p, shard, connection, action, module, claim_id)
  local only_asks = action == 'should_send'
  local elsewhere = p.phase == CONNECTED and
    (p.holder ~= shard or (connection ~= '' and connection ~= on_details('HGET', p, CONNECTION)))
  if elsewhere or has_ended(p, shard, connection) then return {'stale'}, only_asks end

  local field = MARK .. module
  local winner = on_details('HGET', p, field)
  local sets = not winner and (action == 'claim' or action == 'mark_sent')
  local releases = winner and action == 'release' and (claim_id == '' or claim_id == winner)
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
  local wins = action == 'claim' and (sets or (claim_id ~= '' and claim_id == winner))
  local send = wins or (only_asks and not winner)
  return {send and 'send' or 'done'}, only_asks
end

function steps.mark(p, receipt, shard, connection, action, module, claim_id)
  local reply = once(base_of(p), receipt, function() return mark(p, shard, connection, action, module, claim_id) end)
  return {reply}
end

-- KEYS[2...] are the identities. For each, ARGV has the number of its arguments, and
-- those: the name of its step first.
local replies, at = {}, FIRST_STEP_ARG
for i = 2, #KEYS do
  local last = at + ARGV[at]
  local p = load(KEYS[i], redis.call('GET', KEYS[i]))
  replies[i - 1] = steps[ARGV[at + 1]](p, unpack(ARGV, at + 2, last))
  at = last + 1
end
return replies
