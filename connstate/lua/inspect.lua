-- What an operator may ask about the identity KEYS[2]. Neither counts as a touch.

local p = load(KEYS[2], redis.call('GET', KEYS[2]))

local function marked_modules()
  local modules = {}
  for _, field in ipairs(on_details('HKEYS', p)) do
    if field:sub(1, 1) == MARK then modules[#modules + 1] = field:sub(2) end
  end
  return modules
end

-- Replies with the phase, the time held and the number of marks; the holder, the
-- connection and the mission; the marks; and of each open interval its key, the time
-- left and whether it survives.
local function inspect()
  local modules, stay = marked_modules(), on_details('HMGET', p, CONNECTION, MISSION)
  local reply = {string.format('%d %.0f %d', p.phase, now - p.since, #modules), p.holder, stay[1] or '', stay[2] or '', unpack(modules)}
  for _, entry in ipairs(p.crowded and redis.call('HVALS', sibling(p.key, 'c:')) or split(p.entries)) do
    local closes, _, _, flags = read(ENTRY_HEAD, entry)
    if now < closes then
      reply[#reply + 1], reply[#reply + 2], reply[#reply + 3] = key_of(entry), string.format('%.0f', closes - now), tostring(flags % 2)
    end
  end
  return reply
end

local function lift(all_intervals, rpc_id, target, all_marks, module)
  local kept, intervals, marks = {}, 0, 0
  for _, entry in ipairs(take_all(p)) do
    local its_id, its_target = key_of(entry):match('^..\255(........)([^\253\254]*)')
    if all_intervals ~= '1' and (its_id ~= rpc_id or (target ~= '' and its_target ~= target)) then
      kept[#kept + 1] = entry
    elseif now < read('>d', entry) then
      intervals = intervals + 1
    end
  end
  put_all(p, kept)
  for _, marked in ipairs(all_marks == '1' and marked_modules() or {module}) do
    marks = marks + on_details('HDEL', p, MARK .. marked)
  end
  p.marks = p.marks - marks
  if p.phase == VACANT then clear(p) else write(p, 'KEEPTTL') end
  return {tostring(intervals), tostring(marks)}
end

if ARGV[2] == 'inspect' then return inspect() end
return once(ARGV[3], function() return lift(unpack(ARGV, 4)) end)
