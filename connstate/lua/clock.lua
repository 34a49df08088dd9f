-- Starts every script. KEYS[1] is a key that never exists, and the start of all
-- keys in its slot. ARGV[1] is empty, except where tests set the time.
--
-- On Redis Cluster, naming a missing key beside another makes Redis answer
-- TRYAGAIN while the slot moves, instead of running a script on half of it.

-- Locals are far cheaper to reach than Redis's guarded globals.
local redis, struct, math, string, KEYS, ARGV = redis, struct, math, string, KEYS, ARGV

local now = tonumber(ARGV[1]) -- microseconds
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local SECOND = 1000000
local HOUR = 3600 * SECOND

-- The life of a key that is needed until then. Stored times decide; the spare
-- minute keeps key expiry, which reads the clock apart from us, from deciding.
local function ms_until(time)
  return math.ceil((time - now) / 1000) + 60000
end

local BASE_LENGTH = #KEYS[1]

-- The key of another kind for the same subject.
local function sibling(key, kind)
  return key:sub(1, BASE_LENGTH) .. kind .. key:sub(BASE_LENGTH + 1)
end
