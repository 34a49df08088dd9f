-- Visits the boxes of one bucket that are due. Replies with the number of messages that have
-- expired; 1 if more boxes may be due; and the shards whose inboxes have stalled. A visit
-- postpones the next, so only one node hears of a stalled inbox at a time.

local MAX_BOXES = 64
local RETRY_AFTER = 30 * SECOND

local reply = {0, 0}
local names = call('ZRANGE', DUE, '-inf', digits(now), 'BYSCORE', 'LIMIT', 0, MAX_BOXES)
for _, name in ipairs(names) do
  -- A damaged box ends the script. It must not come first again, and keep the others waiting.
  call('ZADD', DUE, digits(now + RETRY_AFTER), name)
  local box = open(BASE .. name)
  local oldest, expires = drop_expired(box, now - GRACE)
  save(box)
  if not has_budget() then
    call('ZADD', DUE, 'XX', digits(now), name)
    break
  end
  if oldest then
    local soonest = call('ZRANGE', sibling(box.key, 'x'), 0, 0, 'WITHSCORES')[2]
    call('ZADD', DUE, digits(next_visit(box, math.min(expires, soonest or expires))), name)
    if box.kind == INBOX and id_of(oldest) <= now - STALLED_AFTER then reply[#reply + 1] = name:sub(#INBOX + 1) end
  end
end

local expired = call('HGET', TOTALS, 'expired')
if expired then
  reply[1] = tonumber(expired)
  call('HDEL', TOTALS, 'expired')
end
if #names == MAX_BOXES or not has_budget() then reply[2] = 1 end
return reply
