-- An identity is one hash. Beside the fields of intervals.lua it has
--   s            phase, deadline, held since, number of marks
--   h, c, m      holder, connection, mission
--   k<module>    a mark, whose value is the claim id
-- Its slot also holds, after the slot's base:
--   h:<shard>    the roster of what that shard holds, scored by deadline
--   shards       the shards that have a roster, scored by its expiry
--   e:<subject>  ended connections, scored by when to forget them
--   o:<name>     receipts
-- The deadline is checked on every read; key expiry only frees the memory.

local STATE, HOLDER, CONNECTION, MISSION, MARK = 's', 'h', 'c', 'm', 'k'
local STATE_FORMAT = '>BddH'
-- VACANT has at most intervals that survived. HELD has never been connected.
local VACANT, HELD, CONNECTED, IN_TRANSIT = 0, 1, 2, 3
local FORGET_AFTER, TOUCH_SLACK = 24 * HOUR, 60 * SECOND
local REMEMBER_END, MAX_ENDED, RECEIPT_MS = 600 * SECOND, 1024, 30000
local BASE_LENGTH = #KEYS[1]

local function base_of(p) return p.key:sub(1, BASE_LENGTH) end
local function subject_of(p) return p.key:sub(BASE_LENGTH + 1) end

local function enrol(p)
  local base = base_of(p)
  local roster = base .. 'h:' .. p.holder
  redis.call('ZADD', roster, p.deadline, subject_of(p))
  if redis.call('PTTL', roster) >= ms_until(p.deadline) then return end
  -- The spare hour makes this rare, so it is also the time to drop the expired.
  local expiry, index = p.deadline + HOUR, base .. 'shards'
  redis.call('PEXPIRE', roster, ms_until(expiry))
  redis.call('ZREMRANGEBYSCORE', roster, '-inf', now)
  redis.call('ZADD', index, expiry, p.holder)
  redis.call('ZREMRANGEBYSCORE', index, '-inf', now)
  if redis.call('PTTL', index) < ms_until(expiry) then redis.call('PEXPIRE', index, ms_until(expiry)) end
end

local function strike_off(base, shard, subject)
  local roster = base .. 'h:' .. shard
  redis.call('ZREM', roster, subject)
  if redis.call('EXISTS', roster) == 0 then redis.call('ZREM', base .. 'shards', shard) end
end

local function leave_roster(p)
  if p.phase == HELD or p.phase == CONNECTED then strike_off(base_of(p), p.holder, subject_of(p)) end
end

local function clear(p)
  leave_roster(p)
  keep_only_survivors(p)
  if p.latest > now then redis.call('PEXPIRE', p.key, ms_until(p.latest)) end
  p.phase, p.deadline, p.since, p.marks, p.holder = VACANT, 0, 0, 0, ''
end

-- A script works on one identity at a time, so one table serves them all.
local loaded = {}

-- Returns the identity, and the value of one more field.
local function load(key, field)
  local found, p = redis.call('HMGET', key, STATE, HOLDER, TALLY, field), loaded
  p.key, p.holder = key, found[2] or ''
  read_tally(p, found[3])
  if found[1] then
    p.phase, p.deadline, p.since, p.marks = struct.unpack(STATE_FORMAT, found[1])
    if now >= p.deadline then
      clear(p)
      return p, redis.call('HGET', key, field)
    end
  else
    p.phase, p.deadline, p.since, p.marks = VACANT, 0, 0, 0
  end
  return p, found[4]
end

local function hand_to(p, shard, phase)
  leave_roster(p)
  p.holder, p.phase, p.since, p.deadline = shard, phase, now, 0
end

-- Until it connects, an identity is held by the shard that last changed it.
local function changed_by(p, shard)
  if p.phase <= HELD and p.holder ~= shard then hand_to(p, shard, HELD) end
end

-- Writes the identity and any further fields, and counts as a touch.
local function save(p, ...)
  local needed = math.max(now + FORGET_AFTER, p.latest)
  local postponed = p.phase ~= IN_TRANSIT and p.deadline < needed
  if postponed then p.deadline = needed + TOUCH_SLACK end
  redis.call('HSET', p.key, STATE, struct.pack(STATE_FORMAT, p.phase, p.deadline, p.since, p.marks), HOLDER, p.holder, ...)
  if postponed then enrol(p) end
  if postponed or p.phase == IN_TRANSIT then
    redis.call('PEXPIRE', p.key, ms_until(math.max(p.deadline, p.latest)))
  end
end
