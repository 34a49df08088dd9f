-- The layout of boxes. After the base, the keys are:
--   i:<shard>, h:<identity>, w:<shard>
--             a box: a stream, whose ids are microseconds. Field h of an entry is its
--             head, and b its body: see entry.go
--   n<box>    the box's counters
--   p<box>    how far its oldest entry is acknowledged
--   o:<name>  receipts and pins
--
-- The counters only grow. So the head of the oldest entry tells how much has left the box,
-- and a reader need not count anything.

-- Messages and bytes posted before the entry, its own messages, when its last one expires.
local HEAD = '>ddI4d'
-- The newest id, messages and bytes posted, messages and bytes known to have left, when
-- the last message expires.
local COUNTERS = '>dddddd'
-- XRANGE gives an entry as {id, {'h', head, 'b', body}}.
local ID, FIELDS = 1, 2
local HEAD_FIELD, BODY_FIELD = 2, 4

local box = KEYS[2]
local counters_key = sibling(box, 'n')
