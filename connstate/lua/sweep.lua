-- One chunk of the roster KEYS[2]: renews or clears what its shard still holds.
-- Replies with the next cursor, "0" at the end, and the number cleared.

local receipt, shard, cursor, chunk = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local renew, mission, cutoff, timeout = ARGV[6] == '1', ARGV[7], tonumber(ARGV[8]), ARGV[9] == '1'

local function covered(p)
  local connected_in = on_details('HGET', p, MISSION)
  if mission == '' or not connected_in or connected_in == '' then return p.since <= cutoff end
  return connected_in == mission
end

return once(receipt, function()
  local page, cleared = redis.call('ZSCAN', KEYS[2], cursor, 'COUNT', chunk), 0
  for i = 1, #page[2], 2 do
    local subject = page[2][i]
    local p = load(KEYS[1] .. subject, redis.call('GET', KEYS[1] .. subject))
    if p.holder ~= shard or p.phase == IN_TRANSIT then
      strike_off(KEYS[1], shard, subject)
    elseif renew then
      save(p)
    elseif covered(p) then
      if not timeout then remember_ended(p, shard, on_details('HGET', p, CONNECTION)) end
      clear(p)
      cleared = cleared + 1
    end
  end
  return {page[1], tostring(cleared)}, cleared == 0
end)
