-- Changes to intervals that are no attempt: see merge.go. Expects crowd.lua.

local NO_OPENER = '\0\0\0\0\0\0\0\0'

-- Takes in an interval that a shard decided itself. The later close wins.
local function merge_interval(t, key, left, slack)
  local old, before, after = find_entry(t, key)
  local closes, flags = now + left, 0
  local old_closes, old_flags = 0, 0
  if old then old_closes, old_flags = read('>dxxxxxxxxxxxxB', old) end
  if now < old_closes then
    if old_closes >= closes then return end
    flags = old_flags % 2
  elseif left == 0 or (t.crowded and is_full(t)) then
    return
  end
  local tail = ''
  if slack > 0 then
    flags = flags + HAS_TAIL
    tail = pack(ENTRY_TAIL, slack, 0, '')
  end
  put_entry(t, pack(ENTRY_HEAD, closes, 0, 0, flags, NO_OPENER) .. key .. tail, before, after)
end

-- Undoes the last accepted attempt of a key, if that is opener. Returns whether it was.
local function take_back_interval(t, key, opener, length)
  local old, before, after = find_entry(t, key)
  if not is_open(old) then return false end
  local closes, quiet_until, held, flags, last_opener = read(ENTRY_HEAD, old)
  if last_opener ~= opener then return false end

  local previous, tail = NO_OPENER, ''
  if flags < HAS_TAIL then
    closes = now
  else
    closes = closes - length
    local slack, earlier = read(ENTRY_TAIL, old, ENTRY_HEAD_BYTES + #key + 1)
    if earlier ~= '' then
      previous = earlier:sub(-#NO_OPENER)
      earlier = earlier:sub(1, -OPENER_BYTES - 1)
    end
    tail = pack(ENTRY_TAIL, slack, #earlier, earlier)
  end
  if t.crowded then redis.call('ZREM', sibling(t.key, 'z:'), key) end
  put_entry(t, pack(ENTRY_HEAD, closes, quiet_until, held, flags, previous) .. key .. tail, before, after)
  return true
end

