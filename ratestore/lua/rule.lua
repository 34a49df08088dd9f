-- The rate rule, on entries that are joined in a string. Expects `now`, in
-- microseconds. An interval is one entry:
--   head  closes, no warning before, refusals held back, survives a disconnect,
--         the digest of the call id that opened it
--   key   its length, then 0xFF, the RPC id in 8 hex digits, the target
-- No UTF-8 text holds 0xFF, so a plain search finds a key. A head has a fixed
-- size, so it is rewritten in place.

local ENTRY_HEAD, ENTRY_HEAD_BYTES = '>ddI4Bc8', 29
-- Past this many bytes of entries, crowd.lua takes over.
local MAX_JOINED = 1024
local WARN_EVERY, KEEP_COUNT = 5000000, 30000000
local LIMITED, TOO_MANY = 2, 3
local pack, read = struct.pack, struct.unpack

-- Returns the entries from position at on, but for those that nothing needs.
local function without_spent(entries, at)
  local kept, kept_from, size = '', at, #entries
  while at < size do
    local closes, quiet_until, held, key_bytes, key_at = read('>ddI4xxxxxxxxxH', entries, at)
    local since = held > 0 and now - KEEP_COUNT or now
    if since >= closes and since >= quiet_until then
      if kept_from < at then kept = kept .. entries:sub(kept_from, at - 1) end
      kept_from = key_at + key_bytes
    end
    at = key_at + key_bytes
  end
  return kept .. entries:sub(kept_from)
end

-- Judges an attempt whose key has the entry at position at. Returns the refusal or
-- false, and the entry's new head unless it stays. See ReadResults.
local function try_again(entries, at, opener, would_close, survives, held)
  local closes, quiet_until, was_held, was_surviving, was_opener = read(ENTRY_HEAD, entries, at)
  if now - KEEP_COUNT < closes or now - KEEP_COUNT < quiet_until then held = (held + was_held) % 2 ^ 32 end
  if now >= closes then return false, pack(ENTRY_HEAD, would_close, quiet_until, held, survives, opener) end
  if opener == was_opener then return false end
  local warn = now >= quiet_until
  local refusal = pack('>BdBI4c8', LIMITED, closes - now, warn and 1 or 0, warn and held or 0, was_opener)
  if warn then quiet_until, held = now + WARN_EVERY, 0 else held = held + 1 end
  return refusal, pack(ENTRY_HEAD, closes, quiet_until, held, was_surviving, was_opener)
end

