-- Adds entries to the box KEYS[2] as far as there is room, and replies with the
-- number of messages taken. From ARGV[9] on, each entry is its number of messages,
-- its time to live in milliseconds and its body.

local FIRST_ENTRY = 9
local NO_ROOM = -1
local receipt = BASE .. 'o:' .. ARGV[2]
local receipt_ms = ARGV[3]
local max_messages = tonumber(ARGV[4])
local max_bytes = tonumber(ARGV[5])
local max_held = tonumber(ARGV[6]) -- for all players' boxes in this bucket
local use_reserve = ARGV[7] == '1'
local more_fields = ARGV[8] == '1' and {'n', ''} or {} -- marks notices

local earlier = call('GET', receipt)
if earlier then return tonumber(earlier) end

local box = open(KEYS[2])
local held_for_others = 0
if box.kind == HELD then
  local all, own = unpack(call('HMGET', TOTALS, 'held', box.name))
  held_for_others = (all or 0) - (own or 0)
end

local all_messages, all_bytes = 0, 0
for i = FIRST_ENTRY, #ARGV, 3 do
  all_messages = all_messages + ARGV[i]
  all_bytes = all_bytes + #ARGV[i + 2]
end

local function fits(more_messages, more_bytes)
  local messages = box.messages - box.messages_gone + more_messages
  local bytes = box.bytes - box.bytes_gone + more_bytes
  if box.kind == HELD and held_for_others + held_cost(messages, bytes) > max_held then return false end
  return messages <= max_messages and bytes <= max_bytes
end

local function visit_by(time)
  call('ZADD', DUE, 'LT', digits(time), box.name)
  call('PEXPIRE', DUE, SHARED_TTL_MS)
end

if not fits(all_messages, all_bytes) then
  local oldest, expires = drop_expired(box, now)
  save(box)
  -- Only nodes of format 1 may have posted to it so far.
  if oldest then visit_by(next_visit(box, expires)) end
end
if use_reserve and not fits(all_messages, all_bytes) then return NO_ROOM end

-- Returns the count and the bytes of as many messages as fit.
local function cut(body)
  local count, size = 0, 0
  while size < #body do
    local longer = size + MESSAGE_HEAD + read(MESSAGE, body, size + 1)
    if not fits(count + 1, longer) then break end
    count = count + 1
    size = longer
  end
  return count, body:sub(1, size)
end

local index = sibling(box.key, 'x')
local taken, soonest = 0, math.huge
for i = FIRST_ENTRY, #ARGV, 3 do
  local count = tonumber(ARGV[i])
  local ttl_ms, body = ARGV[i + 1], ARGV[i + 2]
  local whole = fits(count, #body)
  if not whole then count, body = cut(body) end
  if count > 0 then
    box.newest = math.max(now, box.newest + 1)
    local id = digits(box.newest) .. '-0'
    local expires = box.newest + ttl_ms * 1000
    call('XADD', box.key, id, 'h', pack(HEAD, box.messages, box.bytes, count, expires), 'b', body, unpack(more_fields))
    call('ZADD', index, digits(expires), id)
    box.messages = box.messages + count
    box.bytes = box.bytes + #body
    box.expires = math.max(box.expires, expires)
    soonest = math.min(soonest, expires)
    taken = taken + count
  end
  if not whole then break end
end

if taken > 0 then
  local ttl_ms = ms_until(box.expires)
  call('PEXPIRE', box.key, ttl_ms)
  call('PEXPIRE', index, ttl_ms)
  save(box, ttl_ms + 1000)
  visit_by(next_visit(box, soonest))
end
call('SET', receipt, taken, 'PX', receipt_ms)
return taken
