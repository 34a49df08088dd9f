-- Replies with a text that changes whenever this slot may have lost writes: when it has
-- been emptied, and when another process serves it. ARGV[2] is a random text.

local TTL_MS = 24 * 3600 * 1000
local key = KEYS[2]

local token = redis.call('GET', key)
if not token then
  token = ARGV[2]
  redis.call('SET', key, token)
end
redis.call('PEXPIRE', key, TTL_MS)

-- An ACL user may not be allowed to ask.
local info = redis.pcall('INFO', 'server')
local run_id = type(info) == 'string' and info:match('run_id:(%x+)') or ''
return {token .. run_id}
