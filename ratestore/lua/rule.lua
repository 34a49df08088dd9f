-- The rate rule, on entries that are joined in a string. Expects `now`, in
-- microseconds. An interval is one entry:
--   head  closes, no warning before, refusals held back, flags (1: survives a
--         disconnect, 2: has a tail), the opener: the digest of the call id that was
--         accepted last
--   key   its length, then 0xFF, the RPC id in 8 hex digits and the target; then
--         0xFE and the method, if any; then 0xFD and the shard, if the scope has it
--   tail  only with a burst or a tolerance: its slack, then the length of its earlier
--         openers, and those, each after a zero byte
-- No UTF-8 text holds 0xFD to 0xFF, and no head or tail holds 8 hex digits after
-- 0xFF, so a plain search finds a key. A head has a fixed size, so it is rewritten
-- in place.

local ENTRY_HEAD, ENTRY_HEAD_BYTES, ENTRY_TAIL, HAS_TAIL = '>ddI4Bc8', 29, '>dHc0', 2
-- Past this many bytes of entries, crowd.lua takes over.
local MAX_JOINED = 1024
local WARN_EVERY, KEEP_COUNT = 5000000, 30000000
local LIMITED, TOO_MANY, ACCEPTED_BLIND, ACCEPTED_FOREIGN = 2, 3, 4, 5
local pack, read = struct.pack, struct.unpack

-- Returns the entries from position at on, but for those that nothing needs, and the
-- time at which the last of them closes.
local function without_spent(entries, at)
  local kept, kept_from, size, latest = '', at, #entries, 0
  while at < size do
    local closes, quiet_until, held, flags, key_bytes, after = read('>ddI4BxxxxxxxxH', entries, at)
    after = after + key_bytes
    if flags >= HAS_TAIL then after = select(3, read(ENTRY_TAIL, entries, after)) end
    local since = held > 0 and now - KEEP_COUNT or now
    if since >= closes and since >= quiet_until then
      if kept_from < at then kept = kept .. entries:sub(kept_from, at - 1) end
      kept_from = after
    elseif closes > latest then
      latest = closes
    end
    at = after
  end
  return kept .. entries:sub(kept_from), latest
end

-- Judges an attempt whose key has the entry at position at. Returns the refusal or
-- false, and the entry's new head unless it stays. See ReadResults. An entry with a
-- tail needs its slack; without that the answer is nil.
local function try_again(entries, at, opener, would_close, flags, held, slack)
  local closes, quiet_until, was_held, was_flags, was_opener = read(ENTRY_HEAD, entries, at)
  local wait = closes - now
  if was_flags >= HAS_TAIL then
    if not slack then return nil end
    wait = wait - slack
  end
  if now - KEEP_COUNT < closes or now - KEEP_COUNT < quiet_until then held = (held + was_held) % 2 ^ 32 end
  if wait <= 0 then return false, pack(ENTRY_HEAD, would_close, quiet_until, held, flags, opener) end
  if opener == was_opener then return false end
  local warn = now >= quiet_until
  local refusal = pack('>BdBI4c8xx', LIMITED, wait, warn and 1 or 0, warn and held or 0, was_opener)
  if warn then quiet_until, held = now + WARN_EVERY, 0 else held = held + 1 end
  return refusal, pack(ENTRY_HEAD, closes, quiet_until, held, was_flags, was_opener)
end

