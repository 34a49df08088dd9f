-- The rate rule on an identity's hash. Expects `now`, in microseconds.
--
-- Each interval is one field, "i" .. RPC id .. target. The field "r" is a tally
-- that keeps the limit on open intervals without a scan for every call:
--   opened    intervals opened since the last sweep, plus those open at it
--   sweep_at  the value of opened at which to sweep again
--   earliest  before this, none of those counted has closed
--   latest    by this, all have

local TALLY = 'r'
local TALLY_FORMAT = '>HHdd'
-- closes, no warning before, refusals held back, survives; then the call id.
local INTERVAL_FORMAT, OPENED_FORMAT = '>ddI4B', '>ddI4Bc0'
local ACCEPTED, LIMITED, TOO_MANY = '\1', '\2', '\3'
local MAX_OPEN, MIN_SWEEP, WARN_EVERY = 4096, 16, 5000000
local INTERVAL_BYTE, UNPACK_LIMIT, COUNT_WRAP = string.byte('i'), 1000, 2 ^ 32

-- read_tally and packed_tally keep the tally in the caller's table t.
local function read_tally(t, packed)
  if packed then
    t.opened, t.sweep_at, t.earliest, t.latest = struct.unpack(TALLY_FORMAT, packed)
  else
    t.opened, t.sweep_at, t.earliest, t.latest = 0, MIN_SWEEP, 0, 0
  end
end

local function packed_tally(t)
  return struct.pack(TALLY_FORMAT, t.opened, t.sweep_at, t.earliest, t.latest)
end

local function count_open(t, closes)
  if t.opened == 0 or closes < t.earliest then t.earliest = closes end
  if closes > t.latest then t.latest = closes end
  t.opened = t.opened + 1
end

-- Drops what has closed, unless it still holds back warnings.
local function sweep_intervals(t)
  local kept, dead = 0, {}
  t.opened = 0
  local fields = redis.call('HGETALL', t.key)
  for i = 1, #fields, 2 do
    if string.byte(fields[i]) == INTERVAL_BYTE then
      local closes, quiet_until = struct.unpack('>dd', fields[i + 1])
      if now < closes then count_open(t, closes) end
      if now < closes or now < quiet_until then kept = kept + 1 else dead[#dead + 1] = fields[i] end
    end
  end
  for first = 1, #dead, UNPACK_LIMIT do
    redis.call('HDEL', t.key, unpack(dead, first, math.min(#dead, first + UNPACK_LIMIT - 1)))
  end
  t.sweep_at = math.min(MAX_OPEN, t.opened + math.max(MIN_SWEEP, kept))
end

-- Empties the hash of everything but open intervals that survive a disconnect.
local function keep_only_survivors(t)
  local fields = t.latest > now and redis.call('HGETALL', t.key) or {}
  redis.call('DEL', t.key)
  read_tally(t, nil)
  for i = 1, #fields, 2 do
    if string.byte(fields[i]) == INTERVAL_BYTE then
      local closes, _, _, survives, at = struct.unpack(INTERVAL_FORMAT, fields[i + 1])
      if survives == 1 and now < closes then
        count_open(t, closes)
        local kept = struct.pack(OPENED_FORMAT, closes, 0, 0, 1, fields[i + 1]:sub(at))
        redis.call('HSET', t.key, fields[i], kept, TALLY, packed_tally(t))
      end
    end
  end
end

-- Returns shard, field, call id, length, survives, refusals held back, and the
-- position of the next attempt. See AppendAttempt.
local function read_attempt(packed, at)
  return struct.unpack('>Hc0Hc0Hc0I4BI4', packed, at)
end

-- Counts a new interval, and returns its value. It inherits the warning state of
-- the closed one that is stored under its key, if any.
local function open_interval(t, stored, closes, call_id, survives, held)
  local quiet_until, was_held, _ = 0, 0, nil
  if stored then _, quiet_until, was_held = struct.unpack(INTERVAL_FORMAT, stored) end
  count_open(t, closes)
  return struct.pack(OPENED_FORMAT, closes, quiet_until, (held + was_held) % COUNT_WRAP, survives, call_id)
end

-- Returns the reply and, if an interval opens, its value: the caller writes
-- that and the tally together with its own fields.
local function try_interval(t, field, stored, call_id, would_close, survives, held)
  if stored then
    local closes, quiet_until, was_held, was_surviving, at = struct.unpack(INTERVAL_FORMAT, stored)
    if now < closes then
      local opener = stored:sub(at)
      if opener == call_id then return ACCEPTED end
      held = (held + was_held) % COUNT_WRAP
      local warn = now >= quiet_until
      local reply = LIMITED .. struct.pack('>dBI4Hc0', closes - now, warn and 1 or 0, warn and held or 0, #opener, opener)
      if warn then quiet_until, held = now + WARN_EVERY, 0 else held = held + 1 end
      redis.call('HSET', t.key, field, struct.pack(OPENED_FORMAT, closes, quiet_until, held, was_surviving, opener))
      return reply
    end
  end
  if t.opened >= t.sweep_at and now >= t.earliest then
    sweep_intervals(t)
    if t.opened >= MAX_OPEN then redis.call('HSET', t.key, TALLY, packed_tally(t)) end
  end
  if t.opened >= MAX_OPEN then return TOO_MANY end
  return ACCEPTED, open_interval(t, stored, would_close, call_id, survives, held)
end
