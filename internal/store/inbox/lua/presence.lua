-- KEYS[1] is a sorted set of the shards that are present, scored by when that expires.

local shards, operation = KEYS[1], ARGV[2]

if operation == 'mark' then
  local ttl_ms, limit = ARGV[3], ARGV[4]
  local expires = digits(now + ttl_ms * 1000)
  local members = {}
  for i = 5, #ARGV do
    members[#members + 1] = expires
    members[#members + 1] = ARGV[i]
  end
  call('ZADD', shards, unpack(members))
  call('ZREMRANGEBYSCORE', shards, '-inf', now)
  call('ZREMRANGEBYRANK', shards, 0, -limit - 1)
  call('PEXPIRE', shards, ttl_ms + 60000)
  return {}
end

if #ARGV == 2 then return call('ZRANGE', shards, '(' .. digits(now), '+inf', 'BYSCORE') end
local present = {}
for i = 3, #ARGV do
  local expires = call('ZSCORE', shards, ARGV[i])
  if expires and now < tonumber(expires) then present[#present + 1] = ARGV[i] end
end
return present
