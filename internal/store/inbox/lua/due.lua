-- Replies with "1" for each bucket in which tend.lua has work. KEYS[2...] are their keys
-- named due.

local any = call('EXISTS', unpack(KEYS)) > 0
local reply = {}
for i = 2, #KEYS do
  reply[i - 1] = any and call('ZCOUNT', KEYS[i], '-inf', digits(now)) > 0 and '1' or ''
end
return reply
