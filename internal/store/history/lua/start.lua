-- Starts every script. KEYS[1] is a key that never exists, and the start of all
-- keys in its slot. ARGV[1] is empty, except where tests set the time.

local call, pack, read, floor, max, min = redis.call, struct.pack, struct.unpack, math.floor, math.max, math.min
local base, SECOND = KEYS[1], 1000000

local now = tonumber(ARGV[1]) -- microseconds
if not now then
  local time = call('TIME')
  now = time[1] * SECOND + time[2]
end

local function digits(number) return string.format('%.0f', number) end
local function ms(span) return digits(math.ceil(span / 1000)) end

-- A period is needed for as long as a window of its step reaches back.
local function period_life(step, retention) return ms(min(retention, 100 * step) + step) end

-- For a write, KEYS[2] holds the number of its writer's last batch, and the reply
-- to that. So step runs once for the batch ARGV[2], and never for an older one.
local function once(step)
  local receipt = call('GET', KEYS[2])
  if receipt then
    local number, reply = cmsgpack.unpack(receipt)
    if number >= tonumber(ARGV[2]) then return reply end
  end
  local reply = step(tonumber(ARGV[3])) or {}
  call('SET', KEYS[2], cmsgpack.pack(tonumber(ARGV[2]), reply), 'EX', 120)
  return reply
end

