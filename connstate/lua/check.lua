-- KEYS[2...] are identities, and ARGV[2] holds one attempt for each.

local packed, at, replies, kept_until = ARGV[2], 1, {}, now + FORGET_AFTER
for i = 2, #KEYS do
  local shard, field, call_id, length_ms, survives, held
  shard, field, call_id, length_ms, survives, held, at = read_attempt(packed, at)
  local p, stored = load(KEYS[i], field)
  local reply, opened = try_interval(p, field, stored, call_id, now + length_ms * 1000, survives, held)
  if opened then
    changed_by(p, shard)
    if p.phase ~= IN_TRANSIT and p.deadline >= kept_until and p.deadline >= p.latest then
      -- Most calls change nothing else.
      redis.call('HSET', p.key, field, opened, TALLY, packed_tally(p))
    else
      save(p, field, opened, TALLY, packed_tally(p))
    end
  end
  replies[i - 1] = reply
end
return table.concat(replies)
