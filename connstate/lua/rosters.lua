-- Replies with the size of each of the rosters KEYS[2...], as text.

local sizes = {}
for i = 2, #KEYS do
  sizes[i - 1] = tostring(redis.call('ZCARD', KEYS[i]))
end
return sizes
