-- An identity is one string, its record. That is all a check needs:
--   deadline, crowded, phase and its flags, holder, held since, number of marks
--   its intervals, as the Lua of package ratestore keeps them
-- The deadline is checked on every read; key expiry only frees the memory.

local RECORD_START, RECORD_FORMAT, RECORD_REST_BYTES = '>dBBHc0', '>dBBHc0dH', 10
-- VACANT has at most intervals that survived. HELD has never been connected.
local VACANT, HELD, CONNECTED, IN_TRANSIT = 0, 1, 2, 3
-- Flags that are added to the phase. LOCAL: the holder decides the intervals itself.
-- AWAITING: the holder waits for a hand-over. Nodes of format 1 cannot read them, so
-- they are only written once the cluster has none.
local LOCAL, AWAITING = 4, 8
-- Added to "held since" if a shard changed the identity after it had disconnected it.
-- Such an identity is not present. Nodes of format 1 drop the fraction.
local LATE = 0.5
local FORGET_AFTER = 24 * HOUR

