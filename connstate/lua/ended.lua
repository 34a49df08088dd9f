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
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
  redis.call('ZREMRANGEBYRANK', key, 0, -MAX_ENDED - 1)
  redis.call('PEXPIRE', key, ms_until(now + REMEMBER_END))
end

-- Runs step unless it has run under this name. step returns its reply, and
-- true if it changed nothing that a second run could see.
local function once(name, step)
  local key = KEYS[1] .. 'o:' .. name
  local receipt = redis.call('GET', key)
  if receipt then return cmsgpack.unpack(receipt) end
  local reply, harmless = step()
  if not harmless then redis.call('SET', key, cmsgpack.pack(reply), 'PX', RECEIPT_MS) end
  return reply
end
