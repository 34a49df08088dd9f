-- Starts every script. KEYS[1] is a key that never exists, and the start of all
-- keys in its slot; see connstate's clock.lua. After it come:
--   i:<shard>, h:<identity>  a box: a stream, whose ids are microseconds. Field b of
--                            an entry is its letters (see entry.go), and h its head
--   w:<shard>                likewise
--   n<box>                   the box's account
--   p<box>                   how far its oldest entry is acknowledged
--   o:<name>                 receipts and pins
--
-- Letters and bytes are counted from when the account was opened. So the head of
-- the oldest entry tells how many have left, and a reader need count nothing.

local call, pack, read = redis.call, struct.pack, struct.unpack

-- Letters and bytes posted before it, its own letters, when the last one expires.
local HEAD = '>ddI4d'
-- The newest id, letters and bytes posted, the same that are known to have left,
-- when the last letter expires.
local ACCOUNT = '>dddddd'

local now = tonumber(ARGV[1])
if not now then
  local time = call('TIME')
  now = time[1] * 1000000 + time[2]
end

-- Lua would write 14 digits.
local function digits(number) return string.format('%.0f', number) end

local function beside(kind, box) return KEYS[1] .. kind .. box:sub(#KEYS[1] + 1) end

