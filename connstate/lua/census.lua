-- Replies with up to ARGV[2] shards that have a roster in this slot, each followed by the
-- number of identities that it holds here. KEYS[2] is the index of those shards.

local index, limit = KEYS[2], ARGV[2]
local after_now = '(' .. digits(now)
local reply = {}
for _, shard in ipairs(call('ZRANGE', index, now, '+inf', 'BYSCORE', 'LIMIT', 0, limit)) do
  reply[#reply + 1] = shard
  reply[#reply + 1] = call('ZCOUNT', BASE .. 'h:' .. shard, after_now, '+inf')
end
return reply
