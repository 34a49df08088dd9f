-- KEYS[1] is the shards that are present, scored by when that ends.

local shards, operation = KEYS[1], ARGV[2]

if operation == 'attend' then
  local shard, life_ms, most = ARGV[3], ARGV[4], ARGV[5]
  call('ZADD', shards, now + life_ms * 1000, shard)
  call('ZREMRANGEBYSCORE', shards, '-inf', now)
  call('ZREMRANGEBYRANK', shards, 0, -most - 1)
  call('PEXPIRE', shards, life_ms + 60000)
  return {}
end

if #ARGV == 2 then return call('ZRANGE', shards, '(' .. digits(now), '+inf', 'BYSCORE') end
local present = {}
for i = 3, #ARGV do
  local ends = call('ZSCORE', shards, ARGV[i])
  if ends and now < tonumber(ends) then present[#present + 1] = ARGV[i] end
end
return present
