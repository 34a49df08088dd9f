-- Sets KEYS[1] to ARGV[2] unless it is set, and replies with its value.

local stored = redis.call('GET', KEYS[1])
if not stored and ARGV[2] ~= '' then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
return {stored or ARGV[2]}
