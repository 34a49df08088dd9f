-- Acknowledges the box KEYS[2] up to the entry ARGV[2], but for its last ARGV[3]
-- letters. Replies with the time, the furthest such place inside an entry, and then
-- the id, the number of letters and the body of some entries from ARGV[4] on.

local STEP, PLACE = 8, '>dH'
local box, done, left, from = KEYS[2], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local letters, bytes = tonumber(ARGV[5]), tonumber(ARGV[6])

local place_key = beside('p', box)
local account, place = unpack(call('MGET', beside('n', box), place_key))
if not account then return {digits(now), '0', '0'} end
-- A place that this box has never reached is from elsewhere, or from before Redis
-- lost writes. To believe it would drop letters unread.
local newest = read(ACCOUNT, account)
if done > newest then done, left = 0, 0 end
if from > newest + 1 then from = 0 end

local inside, inside_left = 0, 0
if place then inside, inside_left = read(PLACE, place) end
if left > 0 and (done > inside or (done == inside and left < inside_left)) then
  inside, inside_left = done, left
  call('SET', place_key, pack(PLACE, done, left), 'PX', call('PTTL', beside('n', box)) + 2)
end
if done == newest and left == 0 then
  call('DEL', box, place_key)
elseif done > 0 then
  call('XTRIM', box, 'MINID', digits(left > 0 and done or done + 1))
end

local reply, start = {digits(now), digits(inside), tostring(inside_left)}, digits(from)
while from <= newest and letters > 0 and bytes > 0 do
  local entries = call('XRANGE', box, start, '+', 'COUNT', STEP)
  for _, entry in ipairs(entries) do
    if letters <= 0 or bytes <= 0 then break end
    local _, _, count = read(HEAD, entry[2][2])
    local at, body = #reply, entry[2][4]
    reply[at + 1], reply[at + 2], reply[at + 3] = entry[1], tostring(count), body
    -- The first may have been read but for one letter.
    letters, bytes, start = letters - (at == 3 and 1 or count), bytes - #body, '(' .. entry[1]
  end
  if #entries < STEP then break end
end
return reply
