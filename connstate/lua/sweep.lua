-- Renews or clears the identities in one chunk of the roster KEYS[2]. Replies with the next
-- cursor, which is "0" at the end; the number cleared; and the subject and connection of each
-- local stay that was cleared.

local receipt, shard, cursor, chunk = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
-- These are the fields of sweepOptions in Go.
local renew = ARGV[6] == '1'
local mission = ARGV[7]
local cutoff = tonumber(ARGV[8])
local timeout = ARGV[9] == '1'

local function covered(player)
  local connected_in = call_details('HGET', player, MISSION)
  if mission == '' or not connected_in or connected_in == '' then return player.since <= cutoff end
  return connected_in == mission
end

local reply = once(BASE, receipt, function()
  local next_cursor, members = unpack(call('ZSCAN', KEYS[2], cursor, 'COUNT', chunk))
  local cleared = 0
  local local_stays = {}
  for i = 1, #members, 2 do -- each is followed by its score
    local subject = members[i]
    local player = load(BASE .. subject, call('GET', BASE .. subject))
    if player.holder ~= shard or player.phase == IN_TRANSIT then
      remove_from_roster(BASE, shard, subject)
    elseif renew then
      if not player.late then save(player) end
    elseif covered(player) then
      cleared = cleared + 1
      local connection = call_details('HGET', player, CONNECTION)
      if player.is_local then
        local_stays[#local_stays + 1] = subject
        local_stays[#local_stays + 1] = connection or ''
      end
      if timeout then
        clear(player)
      else
        remember_ended(player, shard, connection)
        log_out(player)
      end
    end
  end
  return {next_cursor, tostring(cleared), unpack(local_stays)}, cleared == 0
end)
return reply
