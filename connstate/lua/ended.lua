-- Ended connections and receipts: what makes late and repeated messages harmless.

local function ended_entry(p, shard, connection)
  return sibling(p.key, 'e:'), #shard .. ':' .. shard .. connection
end

local function has_ended(p, shard, connection)
  if connection == '' then return false end
  local forget_at = redis.call('ZSCORE', ended_entry(p, shard, connection))
  return forget_at and now < tonumber(forget_at)
end

local function remember_ended(p, shard, connection)
  if not connection or connection == '' then return end
  local key, member = ended_entry(p, shard, connection)
  redis.call('ZADD', key, now + REMEMBER_END, member)
  -- Readers check the score, so the expired need only go now and then.
  local count = redis.call('ZCARD', key)
  if count % 16 == 0 then redis.call('ZREMRANGEBYSCORE', key, '-inf', now) end
  if count > MAX_ENDED then redis.call('ZREMRANGEBYRANK', key, 0, -MAX_ENDED - 1) end
  redis.call('PEXPIRE', key, ms_until(now + REMEMBER_END))
end

-- Runs step unless it has run under this name in the slot of base. step returns its
-- reply, and true if no repeat needs that reply. Returns the reply, and whether this
-- is a repeat.
local function once(base, name, step)
  local key = base .. 'o:' .. name
  local receipt = redis.call('GET', key)
  if receipt then return cmsgpack.unpack(receipt), true end
  local reply, unneeded = step()
  if not unneeded then redis.call('SET', key, cmsgpack.pack(reply), 'PX', RECEIPT_MS) end
  return reply, false
end

