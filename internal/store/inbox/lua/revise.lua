-- Changes messages in the box KEYS[2]. From ARGV[2] on, each change is the two numbers of a
-- cursor and the new body, which is empty to remove the message.

local REMOVED = pack(MESSAGE, 0, 0xFFFFFFFF)

local box = open(KEYS[2])
local revisions = sibling(box.key, 'r')

local changes = {} -- by entry, and then by the messages that are left in it
for i = 2, #ARGV, 3 do
  local id = ARGV[i]
  changes[id] = changes[id] or {}
  changes[id][tonumber(ARGV[i + 1])] = ARGV[i + 2]
end

-- Returns the entry's new body, and how many of its messages remain.
local function revise(entry, bodies)
  local _, _, count = read(HEAD, entry[FIELDS][HEAD_FIELD])
  local revision = call('HGET', revisions, entry[ID])
  local body = revision and revision:sub(REVISION_HEAD + 1) or entry[FIELDS][BODY_FIELD]
  local unacknowledged = id_of(entry) == box.inside and box.inside_left or count
  local messages, remaining, at = {}, 0, 1
  for left = count - 1, 0, -1 do
    local length, ttl_ms = read(MESSAGE, body, at)
    local message = body:sub(at, at + MESSAGE_HEAD + length - 1)
    at = at + #message
    local new = bodies[left]
    if message == REMOVED or new == '' or left >= unacknowledged then
      message = REMOVED
    else
      remaining = remaining + 1
      if new then message = pack(MESSAGE, #new, ttl_ms) .. new end
    end
    messages[#messages + 1] = message
  end
  return table.concat(messages), remaining
end

for id, bodies in pairs(changes) do
  local entry = find_entry(box, id)
  if entry then
    local body, remaining = revise(entry, bodies)
    call('HSET', revisions, entry[ID], pack(REVISION, remaining) .. body)
    call('PEXPIRE', revisions, call('PTTL', box.key))
    if remaining == 0 then remove(box, entry, false) end
  end
end
inspect_oldest(box)
save(box)
return {}
