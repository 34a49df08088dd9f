-- Acknowledges the box KEYS[2] up to a cursor. Replies with the time; the furthest cursor
-- that was acknowledged inside an entry; 1 if players wait for room in this inbox; and then
-- the id, the number of messages and the body of each entry in a page.

local ENTRIES_PER_RANGE, ENTRIES_PER_TRIM = 8, 64
local done, left = tonumber(ARGV[2]), tonumber(ARGV[3])
local from = tonumber(ARGV[4])
local messages, bytes = tonumber(ARGV[5]), tonumber(ARGV[6]) -- what the page has room for

local box = open(KEYS[2])
local revisions = sibling(box.key, 'r')
local awaited = box.kind == INBOX and call('EXISTS', BASE .. WAITING .. box.name:sub(#INBOX + 1)) or 0
if box.messages == box.messages_gone then return {now, 0, 0, awaited} end
-- A cursor that this box has never reached is from elsewhere, or from before Redis lost
-- writes. Accepting it would delete unread messages.
if done > box.newest then done, left = 0, 0 end
if from > box.newest + 1 then from = 0 end

local function trim_through(id)
  local trimmed = false
  repeat
    local ids = {}
    for i, entry in ipairs(call('XRANGE', box.key, '-', digits(id), 'COUNT', ENTRIES_PER_TRIM)) do
      count_as_gone(box, entry)
      ids[i] = entry[ID]
    end
    if #ids > 0 then
      call('XTRIM', box.key, 'MINID', after(ids[#ids]))
      call('ZREM', sibling(box.key, 'x'), unpack(ids))
      call('HDEL', revisions, unpack(ids))
      trimmed = true
    end
  until #ids < ENTRIES_PER_TRIM
  return trimmed
end

if left > 0 and (done > box.inside or (done == box.inside and left < box.inside_left)) then
  box.inside, box.inside_left = done, left
  call('SET', sibling(box.key, 'p'), pack(CURSOR, done, left), 'PX', call('PTTL', sibling(box.key, 'n')) + 2)
end
if done == box.newest and left == 0 then
  clear(box)
  save(box)
elseif done > 0 and trim_through(left > 0 and done - 1 or done) then
  if box.messages == box.messages_gone then clear(box) end
  save(box)
end

local reply = {now, box.inside, box.inside_left, awaited}
local is_revised = from <= box.newest and call('EXISTS', revisions) == 1
local start = digits(from)
local is_first = true
while from <= box.newest and messages > 0 and bytes > 0 do
  local entries = call('XRANGE', box.key, start, '+', 'COUNT', ENTRIES_PER_RANGE)
  for _, entry in ipairs(entries) do
    if messages <= 0 or bytes <= 0 then break end
    local _, _, count = read(HEAD, entry[FIELDS][HEAD_FIELD])
    local revision = is_revised and call('HGET', revisions, entry[ID])
    local body = revision and revision:sub(REVISION_HEAD + 1) or entry[FIELDS][BODY_FIELD]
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
