-- Reads and writes an identity. Beside its record, its slot holds, after the
-- slot's base:
--   d:<subject>  its details: a hash of c (connection), m (mission) and, for each
--                mark, k<module>, whose value is the claim id
--   h:<shard>    the roster of what that shard holds, scored by deadline
--   shards       the shards that have a roster, scored by its expiry
--   e:<subject>  ended connections, scored by when to forget them
--   w:<subject>  what is owed and lifted among its local stays: see stays.lua
--   o:<name>     receipts; o:left:<subject> names the shard that last disconnected it

local CONNECTION, MISSION, MARK = 'c', 'm', 'k'
local TOUCH_SLACK = 600 * SECOND
local REMEMBER_END, MAX_ENDED, RECEIPT_MS = 600 * SECOND, 1024, 30000

local function base_of(p) return p.key:sub(1, BASE_LENGTH) end
local function subject_of(p) return p.key:sub(BASE_LENGTH + 1) end

local function has_details(p) return p.phase >= CONNECTED or p.marks > 0 end

local function on_details(command, p, ...)
  return redis.call(command, sibling(p.key, 'd:'), ...)
end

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

local function write(p, ...)
  local phase = p.phase + (p.is_local and LOCAL or 0) + (p.awaiting and AWAITING or 0)
  local since = p.since + (p.late and LATE or 0)
  local head = pack(RECORD_FORMAT, p.deadline, p.crowded and 1 or 0, phase, #p.holder, p.holder, since, p.marks)
  redis.call('SET', p.key, head .. packed_intervals(p), ...)
end

-- A record without a holder lasts as long as its intervals.
local function write_vacant(p)
  p.deadline = p.latest
  if p.latest > now then write(p, 'PX', ms_until(p.latest)) else redis.call('DEL', p.key) end
end

local function clear(p)
  leave_roster(p)
  keep_only_survivors(p)
  if has_details(p) then on_details('DEL', p) end
  p.phase, p.since, p.marks, p.holder = VACANT, 0, 0, ''
  p.is_local, p.awaiting, p.late = false, false, false
  write_vacant(p)
end

-- A script works on one identity at a time, so one table serves them all.
local loaded = {}

-- record is the value of key, which a check has read already.
local function load(key, record)
  local p, crowded, at = loaded, 0, 1
  p.key = key
  if record then
    p.deadline, crowded, p.phase, p.holder, p.since, p.marks, at = read(RECORD_FORMAT, record)
  else
    p.deadline, p.phase, p.holder, p.since, p.marks = 0, VACANT, '', 0, 0
  end
  p.awaiting = p.phase >= AWAITING
  p.is_local = p.phase % AWAITING >= LOCAL
  p.phase = p.phase % LOCAL
  p.late = p.since % 1 == LATE
  p.since = math.floor(p.since)
  read_intervals(p, record or '', at, crowded == 1)
  if record and now >= p.deadline then clear(p) end
  return p
end

local function hand_to(p, shard, phase)
  leave_roster(p)
  p.holder, p.phase, p.since, p.deadline = shard, phase, now, 0
  p.late = false
end

local function left_key(p) return base_of(p) .. 'o:left:' .. subject_of(p) end

-- Clears an identity that has left the game. If it was connected, a check or a mark
-- that its shard still has under way must not make it present again.
local function log_out(p)
  if p.phase == CONNECTED then
    redis.call('SET', left_key(p), pack('>d', now + REMEMBER_END) .. p.holder, 'PX', REMEMBER_END / 1000)
  end
  clear(p)
end

local function has_just_left(p, shard)
  local left = redis.call('GET', left_key(p))
  if not left then return false end
  local forget_at, shard_at = read('>d', left)
  return now < forget_at and left:sub(shard_at) == shard
end

-- Until it connects, an identity is held by the shard that last changed it.
local function changed_by(p, shard)
  if p.phase > HELD or p.holder == shard then return end
  hand_to(p, shard, HELD)
  p.late = has_just_left(p, shard)
end

-- Writes the record and any details, as names and values. It counts as a touch.
local function save(p, ...)
  local needed = math.max(now + FORGET_AFTER, p.latest)
  local postponed = p.phase ~= IN_TRANSIT and p.deadline < needed
  if postponed then
    p.deadline = needed + TOUCH_SLACK
    enrol(p)
  end
  if ... then
    on_details('HSET', p, ...)
  elseif not postponed and p.phase ~= IN_TRANSIT then
    return write(p, 'KEEPTTL')
  end
  local life = ms_until(math.max(p.deadline, p.latest))
  write(p, 'PX', life)
  if has_details(p) then on_details('PEXPIRE', p, life) end
end
