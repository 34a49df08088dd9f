-- Replies with up to ARGV[2] shards that have a roster in this slot, each followed by
-- how many identities it holds here. KEYS[2] is their index.

local reply, after_now = {}, string.format('(%.0f', now)
for _, shard in ipairs(redis.call('ZRANGE', KEYS[2], now, '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2])) do
  reply[#reply + 1], reply[#reply + 2] = shard, tostring(redis.call('ZCOUNT', KEYS[1] .. 'h:' .. shard, after_now, '+inf'))
end
return reply
