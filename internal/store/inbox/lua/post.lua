-- Adds entries to the box KEYS[2] as far as there is room, and replies with the
-- number of messages taken. From ARGV[7] on, each entry is its number of messages,
-- its time to live in milliseconds and its body.

local MESSAGE_HEAD = 8 -- bytes: the length of its body, and its time to live
local FIRST_ENTRY = 7
local MAX_DROPPED = 256
local NO_ROOM = -1
local receipt = BASE .. 'o:' .. ARGV[2]
local receipt_ms = ARGV[3]
local max_messages = tonumber(ARGV[4])
local max_bytes = tonumber(ARGV[5])
local use_reserve = ARGV[6] == '1'

local earlier = call('GET', receipt)
if earlier then return tonumber(earlier) end

local newest, messages, bytes, messages_gone, bytes_gone, expires = 0, 0, 0, 0, 0, 0
local counters = call('GET', counters_key)
if counters then newest, messages, bytes, messages_gone, bytes_gone, expires = read(COUNTERS, counters) end

local all_messages, all_bytes = 0, 0
for i = FIRST_ENTRY, #ARGV, 3 do
  all_messages = all_messages + ARGV[i]
  all_bytes = all_bytes + #ARGV[i + 2]
end

local function fits(more_messages, more_bytes)
  return messages - messages_gone + more_messages <= max_messages and bytes - bytes_gone + more_bytes <= max_bytes
end

-- If the box seems full, find out what has been read, and delete what has expired.
for _ = 0, MAX_DROPPED do
  if fits(all_messages, all_bytes) then break end
  local oldest = call('XRANGE', box, '-', '+', 'COUNT', 1)[1]
  if not oldest then
    messages_gone = messages
    bytes_gone = bytes
    break
  end
  local count, last_expires
  messages_gone, bytes_gone, count, last_expires = read(HEAD, oldest[FIELDS][HEAD_FIELD])
  if now < last_expires then break end
  call('XTRIM', box, 'MINID', digits(tonumber(oldest[ID]:match('%d+')) + 1))
  messages_gone = messages_gone + count
  bytes_gone = bytes_gone + #oldest[FIELDS][BODY_FIELD]
end
if use_reserve and not fits(all_messages, all_bytes) then return NO_ROOM end

-- Returns the count and the bytes of as many messages as fit.
local function cut(body)
  local count, size = 0, 0
  while size < #body do
    local longer = size + MESSAGE_HEAD + read('>I4', body, size + 1)
    if not fits(count + 1, longer) then break end
    count = count + 1
    size = longer
  end
  return count, body:sub(1, size)
end

local taken = 0
for i = FIRST_ENTRY, #ARGV, 3 do
  local count = tonumber(ARGV[i])
  local ttl_ms, body = ARGV[i + 1], ARGV[i + 2]
  local whole = fits(count, #body)
  if not whole then count, body = cut(body) end
  if count > 0 then
    newest = math.max(now, newest + 1)
    local last_expires = newest + ttl_ms * 1000
    call('XADD', box, digits(newest) .. '-0', 'h', pack(HEAD, messages, bytes, count, last_expires), 'b', body)
    messages = messages + count
    bytes = bytes + #body
    taken = taken + count
    expires = math.max(expires, last_expires)
  end
  if not whole then break end
end

if taken > 0 then
  local ttl = ms_until(expires)
  call('PEXPIRE', box, ttl)
  -- The counters outlast the box, so that ids never go back.
  call('SET', counters_key, pack(COUNTERS, newest, messages, bytes, messages_gone, bytes_gone, expires), 'PX', ttl + 1000)
end
call('SET', receipt, taken, 'PX', receipt_ms)
return taken
