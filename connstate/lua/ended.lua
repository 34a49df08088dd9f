-- Ended connections and receipts, which make late and repeated requests harmless.

local MAX_ENDED = 1024
local RECEIPT_TTL_MS = 30000

local function ended_entry(player, shard, connection)
  return sibling(player.key, 'e:'), #shard .. ':' .. shard .. connection
end

local function has_ended(player, shard, connection)
  if connection == '' then return false end
  local forget_at = call('ZSCORE', ended_entry(player, shard, connection))
  return forget_at and now < tonumber(forget_at)
end

local function remember_ended(player, shard, connection)
  if not connection or connection == '' then return end
  local key, member = ended_entry(player, shard, connection)
  call('ZADD', key, now + ENDED_TTL, member)
  -- Readers check the score, so expired members need only be removed now and then.
  local count = call('ZCARD', key)
  if count % 16 == 0 then call('ZREMRANGEBYSCORE', key, '-inf', now) end
  if count > MAX_ENDED then call('ZREMRANGEBYRANK', key, 0, -MAX_ENDED - 1) end
  call('PEXPIRE', key, ms_until(now + ENDED_TTL))
end

-- Runs step, unless the slot of base has a receipt with this name. step returns its reply,
-- and true if that needs no receipt. Returns the reply, and whether it came from a receipt.
local function once(base, name, step)
  local key = base .. 'o:' .. name
  local receipt = call('GET', key)
  if receipt then return cmsgpack.unpack(receipt), true end
  local reply, unneeded = step()
  if not unneeded then call('SET', key, cmsgpack.pack(reply), 'PX', RECEIPT_TTL_MS) end
  return reply, false
end

