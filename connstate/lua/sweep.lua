-- One chunk of the roster KEYS[2]: renews or clears what its shard still holds.
-- Replies with the next cursor, "0" at the end; the number cleared; and the subject
-- and connection of each local stay among those.

local receipt, shard, cursor, chunk = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local renew, mission, cutoff, timeout = ARGV[6] == '1', ARGV[7], tonumber(ARGV[8]), ARGV[9] == '1'

local function covered(p)
  local connected_in = on_details('HGET', p, MISSION)
  if mission == '' or not connected_in or connected_in == '' then return p.since <= cutoff end
  return connected_in == mission
end

local reply = once(KEYS[1], receipt, function()
  local page, cleared, local_stays = redis.call('ZSCAN', KEYS[2], cursor, 'COUNT', chunk), 0, {}
  for i = 1, #page[2], 2 do
    local subject = page[2][i]
    local p = load(KEYS[1] .. subject, redis.call('GET', KEYS[1] .. subject))
    if p.holder ~= shard or p.phase == IN_TRANSIT then
      strike_off(KEYS[1], shard, subject)
    elseif renew then
      if not p.late then save(p) end
    elseif covered(p) then
      cleared = cleared + 1
      local connection = on_details('HGET', p, CONNECTION)
      if p.is_local then
        local_stays[#local_stays + 1] = subject
        local_stays[#local_stays + 1] = connection or ''
      end
      if timeout then
        clear(p)
      else
        remember_ended(p, shard, connection)
        log_out(p)
      end
    end
  end
  return {page[1], tostring(cleared), unpack(local_stays)}, cleared == 0
end)
return reply
