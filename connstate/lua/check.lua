-- KEYS[2...] are identities, and ARGV[2] holds one attempt for each.

local replies, at = {}, 1
for i = 2, #KEYS do
  local shard, field, call_id, length_ms, survives, held
  shard, field, call_id, length_ms, survives, held, at = read_attempt(ARGV[2], at)
  local p, stored = load(KEYS[i], field)
  local reply, opened = try_interval(p, field, stored, call_id, length_ms, survives, held)
  if opened then
    changed_by(p, shard)
    save(p, field, opened, TALLY, packed_tally(p))
  end
  replies[i - 1] = reply
end
return table.concat(replies)
