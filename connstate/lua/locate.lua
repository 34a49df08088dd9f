-- Replies with the location of each identity in KEYS[2...], or with '' if it is offline.

local LOCATION = '>Bd' -- in transit, since; the holder follows

local records = call('MGET', unpack(KEYS))
local locations = {}
for i = 2, #KEYS do
  locations[i - 1] = ''
  if records[i] then
    local deadline, _, phase, holder, since = read(RECORD_FORMAT, records[i])
    phase = phase % LOCAL
    if now < deadline and phase ~= VACANT and since % 1 ~= LATE then
      locations[i - 1] = pack(LOCATION, phase == IN_TRANSIT and 1 or 0, since) .. holder
    end
  end
end
return locations
