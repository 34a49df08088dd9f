-- Says where each of the identities KEYS[2...] is: nothing, or whether it is in
-- transit, since when it is held, and by whom.

local records, found = redis.call('MGET', unpack(KEYS)), {}
for i = 2, #KEYS do
  found[i - 1] = ''
  if records[i] then
    local deadline, _, phase, holder, since = struct.unpack(RECORD_FORMAT, records[i])
    phase = phase % LOCAL
    if now < deadline and phase ~= VACANT and since % 1 ~= LATE then
      found[i - 1] = struct.pack('>Bd', phase == IN_TRANSIT and 1 or 0, since) .. holder
    end
  end
end
return found
