-- An identity is one string, its record. That is all a check needs:
--   deadline, crowded, phase, holder, held since, number of marks
--   its intervals, as the Lua of package ratestore keeps them
-- The deadline is checked on every read; key expiry only frees the memory.

local RECORD_START, RECORD_FORMAT, RECORD_REST_BYTES = '>dBBHc0', '>dBBHc0dH', 10
-- VACANT has at most intervals that survived. HELD has never been connected.
local VACANT, HELD, CONNECTED, IN_TRANSIT = 0, 1, 2, 3
local FORGET_AFTER = 24 * HOUR

