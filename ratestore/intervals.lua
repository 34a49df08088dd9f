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
local INTERVAL_FORMAT = '>ddI4B'
local ACCEPTED, LIMITED, TOO_MANY = '\1', '\2', '\3'
local MAX_OPEN, MIN_SWEEP, WARN_EVERY = 4096, 16, 5000000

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

local function each_interval(fields, visit)
  for i = 1, #fields, 2 do
    if fields[i]:sub(1, 1) == 'i' then
      local closes, quiet_until, _, survives, at = struct.unpack(INTERVAL_FORMAT, fields[i + 1])
      visit(fields[i], closes, quiet_until, survives, fields[i + 1]:sub(at))
    end
  end
end

-- Drops what has closed, unless it still holds back warnings.
local function sweep_intervals(t)
  local kept = 0
  t.opened = 0
  each_interval(redis.call('HGETALL', t.key), function(field, closes, quiet_until)
    if now < closes then count_open(t, closes) end
    if now < closes or now < quiet_until then
      kept = kept + 1
    else
      redis.call('HDEL', t.key, field)
    end
  end)
  t.sweep_at = math.min(MAX_OPEN, t.opened + math.max(MIN_SWEEP, kept))
end

-- Empties the hash of everything but open intervals that survive a disconnect.
local function keep_only_survivors(t)
  local fields = t.latest > now and redis.call('HGETALL', t.key) or {}
  redis.call('DEL', t.key)
  read_tally(t, nil)
  each_interval(fields, function(field, closes, _, survives, opener)
    if survives == 1 and now < closes then
      count_open(t, closes)
      redis.call('HSET', t.key, field, struct.pack(INTERVAL_FORMAT, closes, 0, 0, 1) .. opener, TALLY, packed_tally(t))
    end
  end)
end

-- Returns shard, field, call id, length, survives, refusals held back, and the
-- position of the next attempt. See AppendAttempt.
local function read_attempt(packed, at)
  return struct.unpack('>Hc0Hc0Hc0I4BI4', packed, at)
end

-- Returns the reply and, if an interval opens, its value: the caller writes
-- that and the tally together with its own fields.
local function try_interval(t, field, stored, call_id, length_ms, survives, held)
  local quiet_until = 0
  if stored then
    local closes, was_held, was_surviving, at
    closes, quiet_until, was_held, was_surviving, at = struct.unpack(INTERVAL_FORMAT, stored)
    held = (held + was_held) % 4294967296
    if now < closes then
      local opener = stored:sub(at)
      if opener == call_id then return ACCEPTED end
      local warn = now >= quiet_until
      local reply = LIMITED .. struct.pack('>dBI4Hc0', closes - now, warn and 1 or 0, warn and held or 0, #opener, opener)
      if warn then quiet_until, held = now + WARN_EVERY, 0 else held = held + 1 end
      redis.call('HSET', t.key, field, struct.pack(INTERVAL_FORMAT, closes, quiet_until, held, was_surviving) .. opener)
      return reply
    end
  end
  if t.opened >= t.sweep_at and now >= t.earliest then
    sweep_intervals(t)
    if t.opened >= MAX_OPEN then redis.call('HSET', t.key, TALLY, packed_tally(t)) end
  end
  if t.opened >= MAX_OPEN then return TOO_MANY end
  local closes = now + length_ms * 1000
  count_open(t, closes)
  return ACCEPTED, struct.pack(INTERVAL_FORMAT, closes, quiet_until, held, survives) .. call_id
end
