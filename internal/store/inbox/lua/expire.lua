-- Frees expired entries, wherever they are in their box.

-- What one script may still free. The rest is left for the next.
local budget = {entries = 256, bytes = 2 * 1024 * 1024}

local function has_budget()
  return budget.entries > 0 and budget.bytes > 0
end

-- Counts the messages of an entry that somebody still waits for.
local function undelivered(box, entry)
  if box.kind == WAITING or entry[FIELDS][NOTICE_FIELD] then return 0 end
  local _, _, count = read(HEAD, entry[FIELDS][HEAD_FIELD])
  local revision = call('HGET', sibling(box.key, 'r'), entry[ID])
  if revision then count = read(REVISION, revision) end
  return id_of(entry) == box.inside and math.min(count, box.inside_left) or count
end

-- Removes the entries that had expired at the given time. Returns the oldest entry that is
-- left, and when it expires.
local function drop_expired(box, time)
  local expired = 0
  local function drop(entry, is_oldest)
    local lost = undelivered(box, entry)
    budget.entries = budget.entries - 1
    budget.bytes = budget.bytes - #entry[FIELDS][BODY_FIELD]
    if remove(box, entry, is_oldest) then expired = expired + lost end
  end

  -- This also finds what nodes of format 1 have posted, which the index lacks.
  local oldest, expires = inspect_oldest(box)
  while oldest and expires <= time and has_budget() do
    drop(oldest, true)
    oldest, expires = inspect_oldest(box)
  end
  -- Whatever the index still has is behind the oldest entry, or is gone.
  local index = sibling(box.key, 'x')
  for _, id in ipairs(call('ZRANGE', index, '-inf', digits(time), 'BYSCORE', 'LIMIT', 0, budget.entries)) do
    if not has_budget() then break end
    local entry = find_entry(box, id)
    if entry then
      drop(entry, false)
    else
      budget.entries = budget.entries - 1
      call('ZREM', index, id)
    end
  end
  add_to_total('expired', expired)
  return oldest, expires
end

-- When tend.lua must visit a box whose next entry expires at the given time.
local function next_visit(box, expires)
  if box.kind == INBOX then return math.min(expires + GRACE, now + STALLED_AFTER) end
  return expires + GRACE
end
