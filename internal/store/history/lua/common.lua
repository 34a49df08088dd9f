-- What the scripts of the history share.

local floor, max, min = math.floor, math.max, math.min

local function ms(span)
  return digits(math.ceil(span / 1000))
end

-- A period is kept for as long as a window of its step can reach back.
local function period_ttl(step, retention)
  local MAX_PERIODS = 100
  return ms(min(retention, MAX_PERIODS * step) + step)
end

-- Runs a write once, and passes it the retention. KEYS[2] holds the number of the writer's
-- last batch and the reply to it, so neither that batch nor an older one is applied again.
local function once(write)
  local RECEIPT_SECONDS = 120
  local batch, retention = tonumber(ARGV[2]), tonumber(ARGV[3])
  local receipt = call('GET', KEYS[2])
  if receipt then
    local last_batch, reply = cmsgpack.unpack(receipt)
    if last_batch >= batch then return reply end
  end
  local reply = write(retention) or {}
  call('SET', KEYS[2], cmsgpack.pack(batch, reply), 'EX', RECEIPT_SECONDS)
  return reply
end
