-- Acknowledges the box KEYS[2] up to a cursor. Replies with the time, the furthest cursor
-- that was acknowledged inside an entry, and then the id, the number of messages and the body
-- of each entry in a page. A cursor is an entry's id, and how many of its messages are left.

local ENTRIES_PER_RANGE = 8
local CURSOR = '>dH'
local done, left = tonumber(ARGV[2]), tonumber(ARGV[3])
local from = tonumber(ARGV[4])
local messages, bytes = tonumber(ARGV[5]), tonumber(ARGV[6]) -- what the page has room for

local cursor_key = sibling(box, 'p')
local counters, cursor = unpack(call('MGET', counters_key, cursor_key))
if not counters then return {now, 0, 0} end
-- A cursor that this box has never reached is from elsewhere, or from before Redis lost
-- writes. Accepting it would delete unread messages.
local newest = read(COUNTERS, counters)
if done > newest then done, left = 0, 0 end
if from > newest + 1 then from = 0 end

local inside, inside_left = 0, 0
if cursor then inside, inside_left = read(CURSOR, cursor) end
if left > 0 and (done > inside or (done == inside and left < inside_left)) then
  inside, inside_left = done, left
  call('SET', cursor_key, pack(CURSOR, done, left), 'PX', call('PTTL', counters_key) + 2)
end
if done == newest and left == 0 then
  call('DEL', box, cursor_key)
elseif done > 0 then
  call('XTRIM', box, 'MINID', digits(left > 0 and done or done + 1))
end

local reply = {now, inside, inside_left}
local start = digits(from)
local is_first = true
while from <= newest and messages > 0 and bytes > 0 do
  local entries = call('XRANGE', box, start, '+', 'COUNT', ENTRIES_PER_RANGE)
  for _, entry in ipairs(entries) do
    if messages <= 0 or bytes <= 0 then break end
    local _, _, count = read(HEAD, entry[FIELDS][HEAD_FIELD])
    local body = entry[FIELDS][BODY_FIELD]
    reply[#reply + 1] = entry[ID]
    reply[#reply + 1] = count
    reply[#reply + 1] = body
    -- All but one message of the first entry may have been read.
    messages = messages - (is_first and 1 or count)
    bytes = bytes - #body
    start = '(' .. entry[ID]
    is_first = false
  end
  if #entries < ENTRIES_PER_RANGE then break end
end
return reply
