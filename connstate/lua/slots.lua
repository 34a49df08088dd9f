-- Reads the records for check.lua on Redis Cluster, where a script may name the keys of only
-- one slot, but can reach all slots of its master. KEYS has the first slot. For each other,
-- ARGV from 3 on has a count, and then that many keys, of which the first is the base.
--
-- The base never exists, so MGET fails if the slot is moving or has moved. Nothing has been
-- written by then, and Go sends each slot a script of its own.

local records = call('MGET', unpack(KEYS))
do
  local count, at = #KEYS, 3
  while at <= #ARGV do
    local size = tonumber(ARGV[at])
    local found = redis.pcall('MGET', unpack(ARGV, at + 1, at + size))
    if found.err then return redis.error_reply('ELSEWHERE a slot is not on this master') end
    for i = 2, size do
      count = count + 1
      KEYS[count] = ARGV[at + i]
      records[count] = found[i]
    end
    at = at + size + 1
  end
end
