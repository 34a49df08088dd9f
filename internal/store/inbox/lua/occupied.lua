-- Replies with "1" for each of the boxes KEYS[2...] that exists. Mostly none does, so it
-- asks about many at once.

local reply = {}
for i = 2, #KEYS do reply[i - 1] = '' end

local function search(first, last)
  if redis.call('EXISTS', unpack(KEYS, first, last)) == 0 then return end
  if first == last then
    reply[first - 1] = '1'
    return
  end
  local middle = math.floor((first + last) / 2)
  search(first, middle)
  search(middle + 1, last)
end

search(2, #KEYS)
return reply
