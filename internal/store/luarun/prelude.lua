-- The start of every script that needs the time.
--
-- KEYS[1] is the base: the start of all keys in the script's slot. No key has that name.
-- On Redis Cluster, naming a missing key beside another makes Redis answer TRYAGAIN while
-- the slot moves, instead of running the script on half of the slot. A script with a
-- single key may pass that instead, and must then not use BASE or sibling.
--
-- ARGV[1] is empty, except in tests that set the time. Times are in microseconds.

-- Locals are much faster to reach than Redis's guarded globals.
local redis, struct, math, string, KEYS, ARGV = redis, struct, math, string, KEYS, ARGV
local call, pack, read = redis.call, struct.pack, struct.unpack

local SECOND = 1000000
local HOUR = 3600 * SECOND
local BASE = KEYS[1]
local BASE_LENGTH = #BASE

local now = tonumber(ARGV[1])
if not now then
  local time = call('TIME')
  now = time[1] * SECOND + time[2]
end

-- Formats a whole number. Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

-- The time to live, in milliseconds, of a key that is needed until the given time. Stored
-- times decide what has expired. Redis reads its clock separately, so it gets a spare minute.
local function ms_until(time)
  return math.ceil((time - now) / 1000) + 60000
end

-- The key with the same base and name, and with kind between them.
local function sibling(key, kind)
  return key:sub(1, BASE_LENGTH) .. kind .. key:sub(BASE_LENGTH + 1)
end
