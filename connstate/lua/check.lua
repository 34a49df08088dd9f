-- KEYS[2...] are identities, and ARGV[2] holds one attempt for each: see
-- AppendAttempt. The reply joins the refusals, each after the number of its attempt.
-- An attempt that was accepted without a local stay's intervals is listed in the same way.
--
-- This loop is most of what a check costs. So all records are read in one call,
-- and an attempt that changes nothing but its own interval is one write in place.

local call, find = redis.call, string.find
-- Spent entries are dropped whenever a record grows past a multiple of this.
local TIDY_STEP = 256

-- Even to define its functions takes as long as several checks, so that waits
-- until an attempt needs them.
local function define_try_in_full()
  --INCLUDE identity
  return function(key, record, shard, ...)
    local p = load(key, record)
    local refusal, changed = try_interval(p, ...)
    if changed and refusal then
      write(p, 'KEEPTTL')
    elseif changed then
      changed_by(p, shard)
      save(p)
    end
    if not refusal and p.is_local and p.phase == CONNECTED then
      return string.char(p.holder == shard and ACCEPTED_BLIND or ACCEPTED_FOREIGN)
    end
    if not refusal and p.awaiting then return string.char(ACCEPTED_BLIND) end
    return refusal
  end
end

local records, seen, refusals = call('MGET', unpack(KEYS)), {}, {}
local packed, at = ARGV[2], 1
local shard, length_ms, survives, held, burst, tolerance_ms, would_close, fresh_head, kept_until, try_in_full
for i = 2, #KEYS do
  local key, record, refusal, done = KEYS[i], records[i], false, false
  local differs, opener, interval_key
  differs, opener, interval_key, at = read('>Bc8Hc0', packed, at)
  if differs == 1 then
    shard, length_ms, survives, held, burst, tolerance_ms, at = read('>Hc0I4BI4HI4', packed, at)
    would_close = now + length_ms * 1000
    fresh_head, kept_until = pack('>ddI4B', would_close, 0, held, survives), math.max(would_close, now + FORGET_AFTER)
    -- An entry with a tail changes its size, so no record is fit for the short way.
    if burst > 1 or tolerance_ms > 0 then kept_until = math.huge end
  end
  if seen[key] then record = call('GET', key) else seen[key] = true end

  if record then
    local deadline, crowded, phase, holder, rest_at = read(RECORD_START, record)
    if crowded == 0 and deadline >= kept_until and (phase == CONNECTED or (holder == shard and phase < AWAITING)) then
      local found, head = find(record, interval_key, rest_at, true), nil
      if found then
        refusal, head = try_again(record, found - ENTRY_HEAD_BYTES, opener, would_close, survives, held)
        done = head and call('SETRANGE', key, found - ENTRY_HEAD_BYTES - 1, head) or refusal == false
      elseif #record % TIDY_STEP + ENTRY_HEAD_BYTES + #interval_key < TIDY_STEP then
        done = call('APPEND', key, fresh_head .. opener .. interval_key)
      else
        local kept = without_spent(record, rest_at + RECORD_REST_BYTES)
        done = #kept < MAX_JOINED and
          call('SET', key, record:sub(1, rest_at + RECORD_REST_BYTES - 1) .. kept .. fresh_head .. opener .. interval_key, 'KEEPTTL')
      end
      if done and not refusal and phase == CONNECTED + LOCAL then refusal = string.char(ACCEPTED_BLIND) end
    end
  end
  if not done then
    try_in_full = try_in_full or define_try_in_full()
    refusal = try_in_full(key, record, shard, interval_key, opener, would_close, survives, held, burst, tolerance_ms * 1000)
  end
  if refusal then refusals[#refusals + 1] = pack('>Hc0', i - 2, refusal) end
end
return table.concat(refusals)
