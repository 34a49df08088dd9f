-- All intervals of one identity, in the caller's table t. Expects rule.lua,
-- burst.lua, `ms_until` and `sibling`.
--
-- Nearly always t.entries is all of them, joined. Too many for that are a crowd:
-- a hash of entries by key, and a sorted set that counts the open ones. Then only
-- t.latest, when the last one closes, and t.until_sweep stay in the record.

local MAX_OPEN, MAX_CLOSED, MIN_SWEEP = 4096, 1024, 16
local FLAGS_OFFSET = 20 -- in a head

-- Returns the entry at position at, and the position after it.
local function entry_at(entries, at)
  local flags, key_bytes, after = read('>BxxxxxxxxH', entries, at + FLAGS_OFFSET)
  after = after + key_bytes
  if flags >= HAS_TAIL then after = select(3, read(ENTRY_TAIL, entries, after)) end
  return entries:sub(at, after - 1), after
end

local function key_of(entry)
  return entry:sub(ENTRY_HEAD_BYTES + 1, ENTRY_HEAD_BYTES + 2 + read('>H', entry, ENTRY_HEAD_BYTES + 1))
end

local function split(entries)
  local list, at = {}, 1
  while at < #entries do list[#list + 1], at = entry_at(entries, at) end
  return list
end

local function latest_of(list)
  local latest = 0
  for _, entry in ipairs(list) do latest = math.max(latest, (read('>d', entry))) end
  return latest
end

-- Reads what record holds from position at on.
local function read_intervals(t, record, at, crowded)
  t.crowded = crowded
  if crowded then
    t.entries = ''
    t.latest, t.until_sweep = read('>dI4', record, at)
  else
    t.entries, t.latest = without_spent(record, at)
  end
end

local function packed_intervals(t)
  return t.crowded and pack('>dI4', t.latest, t.until_sweep) or t.entries
end

-- Returns a list of all entries, which put_all must follow.
local function take_all(t)
  if not t.crowded then return split(t.entries) end
  local all = redis.call('HVALS', sibling(t.key, 'c:'))
  redis.call('DEL', sibling(t.key, 'c:'), sibling(t.key, 'z:'))
  return all
end

local function join_crowd(t, list)
  local by_key, open = sibling(t.key, 'c:'), sibling(t.key, 'z:')
  for _, entry in ipairs(list) do
    local closes, key = read('>d', entry), key_of(entry)
    redis.call('HSET', by_key, key, entry)
    if now < closes then redis.call('ZADD', open, closes, key) end
  end
  local life = ms_until(math.max(now, t.latest))
  redis.call('PEXPIRE', by_key, life)
  redis.call('PEXPIRE', open, life)
end

-- Half of MAX_JOINED keeps t from changing its form back and forth.
local function put_all(t, list)
  t.entries, t.latest = table.concat(list), latest_of(list)
  t.crowded = #t.entries > MAX_JOINED / 2
  if t.crowded then
    t.entries, t.until_sweep = '', MIN_SWEEP
    join_crowd(t, list)
  end
end

-- Drops what is spent, and ends a crowd that has become small.
local function sweep_crowd(t)
  local by_key, kept, bytes, closed = sibling(t.key, 'c:'), 0, 0, 0
  for _, entry in ipairs(redis.call('HVALS', by_key)) do
    local needed = now < read('>d', entry)
    if not needed and closed < MAX_CLOSED and without_spent(entry, 1) ~= '' then needed, closed = true, closed + 1 end
    if needed then
      kept, bytes = kept + 1, bytes + #entry
    else
      redis.call('HDEL', by_key, key_of(entry))
    end
  end
  t.until_sweep = math.max(MIN_SWEEP, math.min(kept, MAX_CLOSED))
  if bytes <= MAX_JOINED / 2 then put_all(t, take_all(t)) end
end

local function is_full(t)
  local open = sibling(t.key, 'z:')
  redis.call('ZREMRANGEBYSCORE', open, '-inf', now)
  return redis.call('ZCARD', open) >= MAX_OPEN
end

-- Returns the entry of a key or nil, and the joined entries before and after its place.
local function find_entry(t, key)
  if t.crowded then return redis.call('HGET', sibling(t.key, 'c:'), key) or nil end
  local key_at = t.entries:find(key, 1, true)
  if not key_at then return nil, t.entries, '' end
  local start = key_at - ENTRY_HEAD_BYTES
  local entry, after = entry_at(t.entries, start)
  return entry, t.entries:sub(1, start - 1), t.entries:sub(after)
end

-- Puts an entry into the place that find_entry gave for its key.
local function put_entry(t, entry, before, after)
  t.latest = math.max(t.latest, (read('>d', entry)))
  if t.crowded then
    join_crowd(t, {entry})
    t.until_sweep = t.until_sweep - 1
  else
    t.entries = before .. entry .. after
  end
  if #t.entries > MAX_JOINED then put_all(t, take_all(t)) end
  if t.crowded and t.until_sweep == 0 then sweep_crowd(t) end
end

local function is_open(entry)
  return entry ~= nil and now < read('>d', entry)
end

-- Returns the refusal or false, and whether t has changed.
local function try_interval(t, key, ...)
  local old, before, after = find_entry(t, key)
  local refusal, entry = try_entry(old, key, ...)
  if not entry then return false, false end
  if not refusal and t.crowded and not is_open(old) and is_full(t) then return string.char(TOO_MANY), false end
  put_entry(t, entry, before, after)
  return refusal, true
end

-- Returns the time and all entries, the closed ones too, for ReadIntervals.
local function list_intervals(t)
  local entries = t.crowded and table.concat(redis.call('HVALS', sibling(t.key, 'c:'))) or t.entries
  return pack('>d', now) .. entries
end

-- Drops all warning state, and every interval that does not survive a disconnect.
local function keep_only_survivors(t)
  local survivors = {}
  for _, entry in ipairs(take_all(t)) do
    local closes, _, _, flags, opener, key_at = read(ENTRY_HEAD, entry)
    if flags % 2 == 1 and now < closes then
      survivors[#survivors + 1] = pack(ENTRY_HEAD, closes, 0, 0, flags, opener) .. entry:sub(key_at)
    end
  end
  put_all(t, survivors)
end

