-- The recalls and lifts that wait for one shard: the sorted set KEYS[2]. Only Go reads
-- a member. Its score is its position, which rises with the clock.

local MAX_NOTICES, LIFE_MS = 65536, 24 * HOUR / 1000
local key, operation = KEYS[2], ARGV[2]

-- Replies with each member after a position, and its own position.
if operation == 'read' then
  return redis.call('ZRANGE', key, '(' .. ARGV[3], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[4], 'WITHSCORES')
end

if operation == 'remove' then
  for i = 3, #ARGV do redis.call('ZREM', key, ARGV[i]) end
  return {}
end

-- Replies with how many of the members were new.
local last = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
local position, added = math.max(now, tonumber(last) or 0), 0
for i = 3, #ARGV do
  added = added + redis.call('ZADD', key, 'NX', position + added + 1, ARGV[i])
end
redis.call('ZREMRANGEBYRANK', key, 0, -MAX_NOTICES - 1)
redis.call('PEXPIRE', key, LIFE_MS)
return {tostring(added)}
