-- What an operator may ask about the identity KEYS[2]. Neither counts as a touch.

local p = load(KEYS[2], redis.call('GET', KEYS[2]))

local function marked_modules()
  local modules = {}
  for _, field in ipairs(on_details('HKEYS', p)) do
    if field:sub(1, 1) == MARK then modules[#modules + 1] = field:sub(2) end
  end
  return modules
end

-- Replies with the phase, the microseconds held, and 1 for a local stay; the holder,
-- the connection and the mission; the marks; and the open intervals.
local function inspect()
  local stay = on_details('HMGET', p, CONNECTION, MISSION)
  local numbers = {p.phase, now - p.since, p.is_local and p.phase == CONNECTED and 1 or 0}
  local names = {p.holder, stay[1] or '', stay[2] or ''}
  if p.late then numbers[1], names[1] = VACANT, '' end
  return {numbers, names, marked_modules(), list_intervals(p)}
end

-- Returns how many open intervals it lifted. rpc_id is '' for all.
local function lift_intervals(rpc_id, target)
  local kept, lifted = {}, 0
  for _, entry in ipairs(take_all(p)) do
    if not is_lifted(key_of(entry), rpc_id, target) then
      kept[#kept + 1] = entry
    elseif is_open(entry) then
      lifted = lifted + 1
    end
  end
  put_all(p, kept)
  return lifted
end

-- Replies with the numbers of intervals and marks that it took. If it named intervals and
-- there is a local stay, that stay's shard, connection and lifts follow.
local function lift(any_intervals, rpc_id, target, all_marks, module)
  local marks = 0
  for _, marked in ipairs(all_marks == '1' and marked_modules() or {module}) do
    marks = marks + on_details('HDEL', p, MARK .. marked)
  end
  p.marks = p.marks - marks
  local reply = {'0', tostring(marks)}
  if any_intervals == '1' then
    reply[1] = tostring(lift_intervals(rpc_id, target))
    load_stays(p)
    remember_lift(p, rpc_id, target)
    save_stays(p)
    if p.is_local and p.phase == CONNECTED then
      reply[3] = p.holder
      reply[4] = p.connection
      reply[5] = current_stay(p).lifts
    end
  end
  if p.phase == VACANT then write_vacant(p) else write(p, 'KEEPTTL') end
  return reply
end

if ARGV[2] == 'inspect' then return inspect() end
local reply = once(KEYS[1], ARGV[3], function() return lift(unpack(ARGV, 4)) end)
return reply
