-- Drops the entries of the box KEYS[2] up to the id ARGV[2], and replies with the
-- time and then the id, the number of letters and the body of some from ARGV[3] on.

local STEP = 8
local box, done, from = KEYS[2], tonumber(ARGV[2]), tonumber(ARGV[3])
local letters, bytes = tonumber(ARGV[4]), tonumber(ARGV[5])
local reply = {digits(now)}

local account = call('GET', account_of(box))
if not account then return reply end
-- A place that this box has never reached is from elsewhere, or from before Redis
-- lost writes. To believe it would drop letters unread.
local newest = read(ACCOUNT, account)
if done > newest then done = 0 end
if from > newest + 1 then from = 0 end

if done == newest then
  call('DEL', box)
elseif done > 0 then
  call('XTRIM', box, 'MINID', digits(done + 1))
end

local start = digits(from)
while from <= newest and letters > 0 and bytes > 0 do
  local entries = call('XRANGE', box, start, '+', 'COUNT', STEP)
  for _, entry in ipairs(entries) do
    if letters <= 0 or bytes <= 0 then break end
    local _, _, count = read(HEAD, entry[2][2])
    local at, body = #reply, entry[2][4]
    reply[at + 1], reply[at + 2], reply[at + 3] = entry[1], tostring(count), body
    letters, bytes, start = letters - count, bytes - #body, '(' .. entry[1]
  end
  if #entries < STEP then break end
end
return reply
