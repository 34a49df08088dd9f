-- Sets KEYS[1] to ARGV[3] if it is ARGV[2] now, and replies with its value.

local old, value, life_ms = ARGV[2], ARGV[3], ARGV[4]
local stored = redis.call('GET', KEYS[1]) or ''
if stored ~= old or value == old then return {stored} end
redis.call('SET', KEYS[1], value)
if life_ms ~= '0' then redis.call('PEXPIRE', KEYS[1], life_ms) end
return {value}
