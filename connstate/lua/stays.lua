-- What the hand-over needs to know of an identity's stays, beyond its record. Most
-- identities have nothing here. The key w:<subject> holds a list, as MessagePack, and
-- outlives a logout. An item has:
--   shard, connection
--   owes_since  set if it is a local stay that was displaced, and has yet to hand over
--   handover    set if it is the current stay, and something was owed when it began:
--               what it hears once nothing is
--   began       set if it is the current stay, and was resumed
--   lifts       its latest lifts: number, RPC id in hex digits or '' for all, target

local MAX_DEBTS, MAX_LIFTS = 16, 64

local function is_current(p, shard, connection)
  return p.phase == CONNECTED and p.holder == shard and p.connection == connection
end

-- Sets p.connection and p.stays. Items that are neither current nor owing are dropped.
local function load_stays(p)
  p.connection = p.phase >= CONNECTED and on_details('HGET', p, CONNECTION) or ''
  p.stored_stays = redis.call('GET', sibling(p.key, 'w:'))
  p.stays = {}
  if not p.stored_stays then return end
  for _, stay in ipairs(cmsgpack.unpack(p.stored_stays)) do
    if stay.owes_since or is_current(p, stay.shard, stay.connection) then p.stays[#p.stays + 1] = stay end
  end
end

local function save_stays(p)
  if #p.stays > 0 then
    redis.call('SET', sibling(p.key, 'w:'), cmsgpack.pack(p.stays), 'PX', FORGET_AFTER / 1000)
  elseif p.stored_stays then
    redis.call('DEL', sibling(p.key, 'w:'))
  end
end

-- Returns the item of a stay and its place, or nil.
local function find_stay(p, shard, connection)
  for i, stay in ipairs(p.stays) do
    if stay.shard == shard and stay.connection == connection then return stay, i end
  end
end

-- Returns the item of the current stay, which it adds if there is none.
local function current_stay(p)
  local stay = find_stay(p, p.holder, p.connection)
  if not stay then
    stay = {shard = p.holder, connection = p.connection}
    p.stays[#p.stays + 1] = stay
  end
  return stay
end

local function forget_stay(p, shard, connection)
  local _, place = find_stay(p, shard, connection)
  if place then table.remove(p.stays, place) end
end

local function debts_of(p)
  local debts = {}
  for _, stay in ipairs(p.stays) do
    if stay.owes_since then debts[#debts + 1] = stay end
  end
  return debts
end

local function is_lifted(key, rpc_id, target)
  local its_id, its_target = key:match('^..\255(........)([^\253\254]*)')
  return rpc_id == '' or (its_id == rpc_id and (target == '' or its_target == target))
end

local function add_lift(stay, rpc_id, target)
  stay.lifts = stay.lifts or {}
  local last = stay.lifts[#stay.lifts]
  -- Numbers follow the clock, so that they go on rising after a loss of data.
  local number = math.max(math.floor(now / 1000), last and last[1] + 1 or 0)
  stay.lifts[#stay.lifts + 1] = {number, rpc_id, target}
  if #stay.lifts > MAX_LIFTS then table.remove(stay.lifts, 1) end
end

-- Notes a lift for every stay that may still bring intervals, and for no other.
local function remember_lift(p, rpc_id, target)
  for _, debt in ipairs(debts_of(p)) do add_lift(debt, rpc_id, target) end
  if p.is_local and p.phase == CONNECTED then add_lift(current_stay(p), rpc_id, target) end
end

-- Merges a stay's intervals, packed by AppendCarried, except those that it would
-- have dropped if it had heard of every lift.
local function take_intervals(p, shard, connection, packed, last_lift)
  local stay = find_stay(p, shard, connection)
  local lifts = stay and stay.lifts or {}
  local at = 1
  while at < #packed do
    local key, left, slack
    key, left, slack, at = read('>Hc0I8I8', packed, at)
    local lifted = false
    for _, lift in ipairs(lifts) do
      lifted = lifted or (lift[1] > tonumber(last_lift) and is_lifted(key, lift[2], lift[3]))
    end
    if not lifted then merge_interval(p, key, left, slack) end
  end
end

