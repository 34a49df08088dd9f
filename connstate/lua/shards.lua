-- The records of shards. After the base KEYS[1]:
--   clock      the last visit, and the cluster's uptime then
--   due        shards, scored by the uptime at which they need attention
--   r:<shard>  a record, which only Go reads

local LIFE_MS = 24 * HOUR / 1000
local clock, due = KEYS[2], KEYS[1] .. 'due'
local operation, outage_after = ARGV[2], tonumber(ARGV[3])

-- Uptime advances between visits that are close together, and so stands still
-- while either Redis or every node is down.
local uptime, visit = 0, redis.call('GET', clock)
if visit then
  local visited
  visited, uptime = struct.unpack('>dd', visit)
  if now > visited and now - visited <= outage_after then uptime = uptime + (now - visited) end
end
redis.call('SET', clock, struct.pack('>dd', now, uptime), 'PX', LIFE_MS)

if operation == 'due' then
  return redis.call('ZRANGE', due, '-inf', uptime + ARGV[4], 'BYSCORE', 'LIMIT', 0, ARGV[5])
end

local shard = ARGV[4]
local key = KEYS[1] .. 'r:' .. shard
local stored = redis.call('GET', key) or ''
if operation == 'load' then
  return {stored, string.format('%.0f', now), string.format('%.0f', uptime)}
end

local old, record, due_at = ARGV[5], ARGV[6], ARGV[7]
if stored ~= old and stored ~= record then return {'lost'} end
redis.call('SET', key, record, 'PX', LIFE_MS)
if due_at == '0' then
  redis.call('ZREM', due, shard)
else
  redis.call('ZADD', due, due_at, shard)
  redis.call('PEXPIRE', due, LIFE_MS)
end
return {'swapped'}
