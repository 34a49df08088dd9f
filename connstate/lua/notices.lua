-- The recalls and lifts that wait for one shard, in the sorted set KEYS[2]. A member is JSON
-- that only Go parses. Its score is its position, which rises with the clock.

local MAX_NOTICES = 65536
local TTL_MS = 24 * HOUR / 1000
local key, operation = KEYS[2], ARGV[2]

-- Replies with the members after a position, each followed by its own position.
if operation == 'read' then
  local after, limit = ARGV[3], ARGV[4]
  return call('ZRANGE', key, '(' .. after, '+inf', 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')
end

if operation == 'remove' then
  for i = 3, #ARGV do call('ZREM', key, ARGV[i]) end
  return {}
end

-- The operation is 'add'. Replies with how many of the members were new.
local last = call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
local position = math.max(now, tonumber(last) or 0)
local added = 0
for i = 3, #ARGV do
  added = added + call('ZADD', key, 'NX', position + added + 1, ARGV[i])
end
call('ZREMRANGEBYRANK', key, 0, -MAX_NOTICES - 1)
call('PEXPIRE', key, TTL_MS)
return {added}
