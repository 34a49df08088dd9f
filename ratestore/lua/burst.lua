-- The rate rule in full, for one entry. Expects rule.lua.
--
-- With a burst of N, each accepted call adds its length to the interval, and the
-- next may pass once no more than the slack is left: N - 1 lengths and the tolerance.
-- The slack is stored, so a replaced rule moves no time that a caller was told to
-- wait for.
-- The entry recognises the last N accepted calls: its opener, and those in its tail.

local OPENER_BYTES, MAX_LISTED = 9, 63

-- A node may answer a flood from memory only if it knows every call to spare.
local function listing(refusal, earlier)
  local count = #earlier / OPENER_BYTES
  return refusal:sub(1, -3) .. pack('>H', count) .. (count <= MAX_LISTED and earlier or '')
end

-- Judges an attempt whose key has that entry, or none. Returns the refusal or false,
-- and the new entry unless it stays.
local function try_entry(entry, key, opener, would_close, survives, held, burst, tolerance)
  local left, was_slack, earlier, recent = 0, 0, '', ''
  if entry then
    local closes, _, _, was_flags, was_opener = read(ENTRY_HEAD, entry)
    if was_flags >= HAS_TAIL then was_slack, earlier = read(ENTRY_TAIL, entry, ENTRY_HEAD_BYTES + #key + 1) end
    if now < closes then left, recent = closes - now, earlier .. '\0' .. was_opener end
    if recent:find('\0' .. opener, 1, true) then return false end
  end

  local flags, tail = survives, ''
  local spare = math.max(burst - 1, 0)
  local slack = spare * (would_close - now) + tolerance
  if slack > 0 then
    local kept = spare > 0 and recent:sub(-spare * OPENER_BYTES) or ''
    -- Only a replaced rule can have left more than the slack.
    would_close, flags, tail = would_close + math.min(left, slack), survives + HAS_TAIL, pack(ENTRY_TAIL, slack, #kept, kept)
  end
  if not entry then return false, pack(ENTRY_HEAD, would_close, 0, held, flags, opener) .. key .. tail end

  local refusal, head = try_again(entry, 1, opener, would_close, flags, held, was_slack)
  if refusal then return listing(refusal, earlier), head .. entry:sub(ENTRY_HEAD_BYTES + 1) end
  return false, head .. key .. tail
end

