-- Replies with "1" for each of the boxes KEYS[2...] that exists. Mostly none does.

local any = redis.call('EXISTS', unpack(KEYS)) > 0
local reply = {}
for i = 2, #KEYS do
  reply[i - 1] = any and redis.call('EXISTS', KEYS[i]) == 1 and '1' or ''
end
return reply
