-- Lists the shards that have a roster in this slot, each followed by its size. KEYS[2] is
-- their index.

local reply = {}
for _, shard in ipairs(call('ZRANGE', KEYS[2], now, '+inf', 'BYSCORE')) do
  reply[#reply + 1] = shard
  reply[#reply + 1] = call('ZCARD', BASE .. 'h:' .. shard)
end
return reply
