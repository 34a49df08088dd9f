-- The records of shards. After the base, the keys are:
--   clock      the time of the last visit by a node, and the cluster's uptime then
--   due        shards, scored by the uptime at which they need attention
--   r:<shard>  a record, which only Go parses

local CLOCK = '>dd' -- visited, uptime
local TTL_MS = 24 * HOUR / 1000
local clock = KEYS[2]
local due = BASE .. 'due'
local operation = ARGV[2]
local outage_after = tonumber(ARGV[3])

-- Uptime only advances between visits that are close together. So it stands still while
-- Redis is down, or every node is.
local uptime = 0
local last_visit = call('GET', clock)
if last_visit then
  local visited
  visited, uptime = read(CLOCK, last_visit)
  if now > visited and now - visited <= outage_after then uptime = uptime + (now - visited) end
end
call('SET', clock, pack(CLOCK, now, uptime), 'PX', TTL_MS)

if operation == 'due' then
  local ahead, limit = ARGV[4], ARGV[5]
  return call('ZRANGE', due, '-inf', uptime + ahead, 'BYSCORE', 'LIMIT', 0, limit)
end

-- Replies with the uptime, and the record of each shard from ARGV[4] on.
if operation == 'list' then
  local keys = {}
  for i = 4, #ARGV do keys[i - 3] = BASE .. 'r:' .. ARGV[i] end
  local reply = {uptime}
  for i, stored in ipairs(call('MGET', unpack(keys))) do reply[i + 1] = stored or '' end
  return reply
end

local shard = ARGV[4]
local key = BASE .. 'r:' .. shard
local stored = call('GET', key) or ''
if operation == 'load' then return {stored, now, uptime} end

-- The operation is 'swap'. It also succeeds if it has run before.
local old, record, due_at = ARGV[5], ARGV[6], ARGV[7]
if stored ~= old and stored ~= record then return {'lost'} end
call('SET', key, record, 'PX', TTL_MS)
if due_at == '0' then
  call('ZREM', due, shard)
else
  call('ZADD', due, due_at, shard)
  call('PEXPIRE', due, TTL_MS)
end
return {'swapped'}
