-- Compare-and-swap: sets KEYS[1] to value if it holds old, and replies with what it holds then.

local old, value, ttl_ms = ARGV[2], ARGV[3], ARGV[4]
local stored = redis.call('GET', KEYS[1]) or ''
if stored ~= old or value == old then return {stored} end
redis.call('SET', KEYS[1], value)
if ttl_ms ~= '0' then redis.call('PEXPIRE', KEYS[1], ttl_ms) end
return {value}
