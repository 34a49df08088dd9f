-- Adds entries to the box KEYS[2] as far as there is room, and replies with the
-- number of letters taken. From ARGV[7] on, each entry is its number of letters,
-- its life in milliseconds and its body.

local LETTER_HEAD, FIRST_ENTRY, MAX_DROPPED, NO_ROOM = 8, 7, 256, -1
local box, receipt, receipt_ms = KEYS[2], KEYS[1] .. 'o:' .. ARGV[2], ARGV[3]
local max_letters, max_bytes, promised = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == '1'

local earlier = call('GET', receipt)
if earlier then return tonumber(earlier) end

local newest, letters, bytes, letters_gone, bytes_gone, expires = 0, 0, 0, 0, 0, 0
local account = call('GET', beside('n', box))
if account then newest, letters, bytes, letters_gone, bytes_gone, expires = read(ACCOUNT, account) end

local all_letters, all_bytes = 0, 0
for i = FIRST_ENTRY, #ARGV, 3 do all_letters, all_bytes = all_letters + ARGV[i], all_bytes + #ARGV[i + 2] end

local function fits(more_letters, more_bytes)
  return letters - letters_gone + more_letters <= max_letters and bytes - bytes_gone + more_bytes <= max_bytes
end

-- Only a box that seems full is worth a look at what has been read or has expired.
for _ = 0, MAX_DROPPED do
  if fits(all_letters, all_bytes) then break end
  local oldest = call('XRANGE', box, '-', '+', 'COUNT', 1)[1]
  if not oldest then
    letters_gone, bytes_gone = letters, bytes
    break
  end
  local count, last_expires
  letters_gone, bytes_gone, count, last_expires = read(HEAD, oldest[2][2])
  if now < last_expires then break end
  call('XTRIM', box, 'MINID', digits(tonumber(oldest[1]:match('%d+')) + 1))
  letters_gone, bytes_gone = letters_gone + count, bytes_gone + #oldest[2][4]
end
if promised and not fits(all_letters, all_bytes) then return NO_ROOM end

local function cut(body)
  local count, size = 0, 0
  while size < #body do
    local longer = size + LETTER_HEAD + read('>I4', body, size + 1)
    if not fits(count + 1, longer) then break end
    count, size = count + 1, longer
  end
  return count, body:sub(1, size)
end

local taken = 0
for i = FIRST_ENTRY, #ARGV, 3 do
  local count, body = tonumber(ARGV[i]), ARGV[i + 2]
  local whole = fits(count, #body)
  if not whole then count, body = cut(body) end
  if count > 0 then
    newest = math.max(now, newest + 1)
    local last_expires = newest + ARGV[i + 1] * 1000
    call('XADD', box, digits(newest) .. '-0', 'h', pack(HEAD, letters, bytes, count, last_expires), 'b', body)
    letters, bytes, taken, expires = letters + count, bytes + #body, taken + count, math.max(expires, last_expires)
  end
  if not whole then break end
end

if taken > 0 then
  -- Stored times decide. The account outlasts its box, or ids could go back.
  local life = math.ceil((expires - now) / 1000) + 60000
  call('PEXPIRE', box, life)
  call('SET', beside('n', box), pack(ACCOUNT, newest, letters, bytes, letters_gone, bytes_gone, expires), 'PX', life + 1000)
end
call('SET', receipt, taken, 'PX', receipt_ms)
return taken
