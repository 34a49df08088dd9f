-- The layout of boxes. After the base, the keys are:
--   i:<shard>, h:<identity>, w:<shard>
--             a box: a stream, whose ids are microseconds. Field h of an entry is its
--             head, and b its body: see entry.go. Notices have a third field
--   n<box>    the box's counters
--   p<box>    how far its oldest entry is acknowledged
--   x<box>    its entries, scored by when they expire
--   r<box>    the revised bodies of its entries, since a stream's entry cannot change
--   due       the boxes, scored by when tend.lua must visit them
--   totals    what each player's box costs, the sum of that, and the messages that have
--             expired since tend.lua last ran
--   o:<name>  receipts and pins
--
-- Nodes of format 1 know only the boxes, n, p and o. They add entries that x lacks, and remove
-- entries without counting them. So the counters of what has left may be too low, and the head
-- of the oldest entry corrects them.

-- Messages and bytes posted before the entry, its own messages, when its last one expires.
local HEAD = '>ddI4d'
-- The newest id, messages and bytes posted, messages and bytes known to have left, when
-- the last message expires.
local COUNTERS = '>dddddd'
-- An entry's id, and how many of its messages are left.
local CURSOR = '>dH'
-- The messages that are not removed. The body follows.
local REVISION, REVISION_HEAD = '>H', 2
-- The length of a message's body, and its time to live.
local MESSAGE, MESSAGE_HEAD = '>I4I4', 8
-- XRANGE gives an entry as {id, {'h', head, 'b', body}}.
local ID, FIELDS = 1, 2
local HEAD_FIELD, BODY_FIELD, NOTICE_FIELD = 2, 4, 6

-- inbox.go explains these.
local GRACE, STALLED_AFTER = 2 * SECOND, 2 * SECOND
local BOX_COST, MESSAGE_COST = 4096, 160

local INBOX, HELD, WAITING = 'i:', 'h:', 'w:'
local DUE, TOTALS = BASE .. 'due', BASE .. 'totals'
local SHARED_TTL_MS = 25 * HOUR / 1000 -- longer than any message lives

local function open(key)
  local name = key:sub(BASE_LENGTH + 1)
  local box = {
    key = key, name = name, kind = name:sub(1, 2),
    newest = 0, messages = 0, bytes = 0, messages_gone = 0, bytes_gone = 0, expires = 0,
  }
  local counters, cursor = unpack(call('MGET', sibling(key, 'n'), sibling(key, 'p')))
  if counters then
    box.newest, box.messages, box.bytes, box.messages_gone, box.bytes_gone, box.expires = read(COUNTERS, counters)
  end
  box.inside, box.inside_left = 0, 0
  if cursor then box.inside, box.inside_left = read(CURSOR, cursor) end
  return box
end

local function held_cost(messages, bytes)
  return messages > 0 and BOX_COST + messages * MESSAGE_COST + bytes or 0
end

local function add_to_total(field, amount)
  if amount == 0 then return end
  local total = call('HINCRBY', TOTALS, field, digits(amount))
  if total <= 0 then call('HDEL', TOTALS, field) end
  call('PEXPIRE', TOTALS, SHARED_TTL_MS)
end

-- Stores the counters, and what a player's box costs. Without a ttl, they keep theirs.
local function save(box, ttl_ms)
  local counters = pack(COUNTERS, box.newest, box.messages, box.bytes, box.messages_gone, box.bytes_gone, box.expires)
  if ttl_ms then
    call('SET', sibling(box.key, 'n'), counters, 'PX', ttl_ms)
  else
    call('SET', sibling(box.key, 'n'), counters, 'XX', 'KEEPTTL')
  end
  if box.kind == HELD then
    local before = call('HGET', TOTALS, box.name) or 0
    local change = held_cost(box.messages - box.messages_gone, box.bytes - box.bytes_gone) - before
    add_to_total(box.name, change)
    add_to_total('held', change)
  end
end

local function id_of(entry)
  return tonumber(entry[ID]:match('%d+'))
end

-- The lowest id that can follow a stream's id.
local function after(id)
  return id:match('%d+') .. '-1'
end

local function find_entry(box, id)
  return call('XRANGE', box.key, id, id)[1]
end

local function count_as_gone(box, entry)
  local _, _, count = read(HEAD, entry[FIELDS][HEAD_FIELD])
  box.messages_gone = box.messages_gone + count
  box.bytes_gone = box.bytes_gone + #entry[FIELDS][BODY_FIELD]
end

-- Returns whether the entry is gone. The first release's ACL forbids XDEL: under it, an entry
-- stays until it is the oldest.
local function remove(box, entry, is_oldest)
  call('ZREM', sibling(box.key, 'x'), entry[ID])
  if is_oldest then
    call('XTRIM', box.key, 'MINID', after(entry[ID]))
  elseif redis.pcall('XDEL', box.key, entry[ID]) ~= 1 then
    return false
  end
  count_as_gone(box, entry)
  call('HDEL', sibling(box.key, 'r'), entry[ID])
  return true
end

-- Deletes all but the counters, which outlast the box so that ids never go back.
local function clear(box)
  call('DEL', box.key, sibling(box.key, 'p'), sibling(box.key, 'x'), sibling(box.key, 'r'))
  call('ZREM', DUE, box.name)
  box.messages_gone, box.bytes_gone = box.messages, box.bytes
end

-- Corrects the counters, and clears a box that is empty. Returns the oldest entry, and
-- when it expires.
local function inspect_oldest(box)
  local oldest = call('XRANGE', box.key, '-', '+', 'COUNT', 1)[1]
  if not oldest then return clear(box) end
  local messages_before, bytes_before, _, expires = read(HEAD, oldest[FIELDS][HEAD_FIELD])
  box.messages_gone = math.max(box.messages_gone, messages_before)
  box.bytes_gone = math.max(box.bytes_gone, bytes_before)
  return oldest, expires
end
