-- Replies with those of KEYS[2...] that exist. Mostly none does, which takes one command.

local left = redis.call('EXISTS', unpack(KEYS))
local found = {}
for i = 2, #KEYS do
  if #found == left then break end
  if redis.call('EXISTS', KEYS[i]) == 1 then found[#found + 1] = KEYS[i] end
end
return found
