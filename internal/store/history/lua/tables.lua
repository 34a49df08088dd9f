-- Applies the updates of one bucket, as table.go does in memory. After the base:
--   <kind>:<name>           a table: for refusals a meter, and then rows
--   index:<kind>            the names of that kind's tables, scored by their last write
--   top:<seconds>:<period>  the identities refused most in a period, scored by how often
-- Replies with each identity that raises abuse, and its refusals in the last minute.

local METER, ROW, UPDATE, CHANGE = '>dddddddddd', '>dddHc0Hc0', '>c1Hc0dH', '>ddHc0Hc0'
local METER_STEP, METER_SLOTS, ABUSE_QUIET = 10 * SECOND, 6, 300 * SECOND
local RANKED_STEPS, LEADERS = {60 * SECOND, 900 * SECOND}, 32
local MAX_ROWS, TABLES_PER_PLAYER = {r = 32, m = 16, a = 16, n = 16}, {r = 1, m = 1, a = 1, n = 4}
-- Keeps the arguments of one command within Lua's stack, and a lowered bound from
-- stalling Redis.
local AT_ONCE = 2000

local max_players, abuse_limit, packed = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local offences, boards, written, stamp = {}, {}, {}, digits(now)

for i, step in ipairs(RANKED_STEPS) do
  local key = base .. 'top:' .. step / SECOND .. ':' .. digits(floor(now / step))
  local last = call('ZRANGE', key, -LEADERS, -LEADERS, 'WITHSCORES')
  boards[i] = {key = key, step = step, least = tonumber(last[2]) or 0}
end

-- Returns the new meter, and where the rows of stored start.
local function count_blame(identity, stored, blamed)
  local m = stored ~= '' and {read(METER, stored)} or {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}
  if blamed == 0 then return pack(METER, unpack(m, 1, 10)), m[11] end
  local counted_at, minute = m[2], blamed
  local shift = max(floor(now / METER_STEP) - floor(counted_at / METER_STEP), 0)
  for slot = METER_SLOTS, 1, -1 do
    m[2 + slot] = slot > shift and m[2 + slot - shift] or 0
    minute = minute + m[2 + slot]
  end
  m[2], m[3] = now, m[3] + blamed
  for i, board in ipairs(boards) do
    local count = blamed + (floor(now / board.step) == floor(counted_at / board.step) and m[8 + i] or 0)
    m[8 + i] = count
    if count > board.least then board[#board + 1], board[#board + 2] = count, identity end
  end
  if abuse_limit > 0 and minute > abuse_limit and now >= m[1] + ABUSE_QUIET then
    m[1], offences[#offences + 1], offences[#offences + 2] = now, identity, digits(minute)
  end
  return pack(METER, unpack(m, 1, 10)), m[11]
end

-- Returns the new rows, and where the next update starts.
local function merge_rows(stored, from, at, changes, max_rows, retention)
  local old, by_field, rows = {}, {}, {}
  while from < #stored do
    local first, last, count, field, _, next_row = read(ROW, stored, from)
    if last > now - retention then
      old[#old + 1] = {first, last, count, from, next_row - 1}
      by_field[field] = old[#old]
    end
    from = next_row
  end
  for i = 1, changes do
    local age, count, field, text
    age, count, field, text, at = read(CHANGE, packed, at)
    local first, last, was = now - age, now - age, by_field[field]
    if was then first, last, count, was[4] = min(first, was[1]), max(last, was[2]), count + was[3], false end
    rows[i] = pack(ROW, first, last, count, #field, field, #text, text)
  end
  for _, row in ipairs(old) do
    if row[4] then rows[#rows + 1] = stored:sub(row[4], row[5]) end
  end
  return table.concat(rows, '', 1, min(#rows, max_rows)), at
end

local function add_all(key, scored)
  for i = 1, #scored, AT_ONCE do call('ZADD', key, unpack(scored, i, min(i + AT_ONCE - 1, #scored))) end
end

local function keep_bound(kind, scored, life)
  local index = base .. 'index:' .. kind
  add_all(index, scored)
  call('ZREMRANGEBYSCORE', index, '-inf', digits(now - life))
  call('PEXPIRE', index, ms(life))
  local surplus = call('ZCARD', index) - max_players * TABLES_PER_PLAYER[kind]
  if surplus <= 0 then return end
  local oldest = call('ZPOPMIN', index, min(surplus, #scored + AT_ONCE))
  for i = 1, #oldest, 2 do call('DEL', base .. kind .. ':' .. oldest[i]) end
end

return once(function(retention)
  local life, at = max(retention, ABUSE_QUIET), 1
  local life_ms = ms(life)
  while at < #packed do
    local kind, name, blamed, changes, rows
    kind, name, blamed, changes, at = read(UPDATE, packed, at)
    local key = base .. kind .. ':' .. name
    local stored, meter, from = call('GET', key) or '', '', 1
    if kind == 'r' then meter, from = count_blame(name, stored, blamed) end
    rows, at = merge_rows(stored, from, at, changes, MAX_ROWS[kind], retention)
    call('SET', key, meter .. rows, 'PX', life_ms)
    local scored = written[kind] or {}
    written[kind], scored[#scored + 1], scored[#scored + 2] = scored, stamp, name
  end
  for kind, scored in pairs(written) do keep_bound(kind, scored, life) end
  for _, board in ipairs(boards) do
    if #board > 0 and retention > 0 then
      add_all(board.key, board)
      call('ZREMRANGEBYRANK', board.key, 0, -LEADERS - 1)
      call('PEXPIRE', board.key, period_life(board.step, retention))
    end
  end
  return offences
end)
