-- Every operation that is not the write of a batch. Each replies with a list of strings.

local queries = {}

function queries.now() return {digits(now)} end

function queries.claim(owner, ttl_ms)
  return {call('SET', KEYS[2], owner, 'NX', 'GET', 'PX', ttl_ms) or owner}
end

function queries.table() return {call('GET', KEYS[2]) or ''} end

function queries.counts() return call('HGETALL', KEYS[2]) end

function queries.baselines() return call('LRANGE', KEYS[2], 0, -1) end

function queries.leaders(limit)
  local arguments = {unpack(KEYS, 2)}
  arguments[#arguments + 1] = 'WITHSCORES'
  local all = call('ZUNION', #KEYS - 1, unpack(arguments))
  return {unpack(all, max(#all - 2 * limit + 1, 1))}
end

-- The time, the number of the last page, the length of the feed, and then pages.
function queries.pages(after, limit)
  local length = call('LLEN', KEYS[2])
  if length == 0 then return {digits(now), '0', '0'} end
  local last = read('>d', call('LINDEX', KEYS[2], -1))
  local from = max(length - (tonumber(after) < 0 and limit or last - after), 0)
  return {digits(now), digits(last), digits(length), unpack(call('LRANGE', KEYS[2], digits(from), digits(from + limit - 1)))}
end

-- The time, and then the last pages before a number, until they have max_bytes of entries.
function queries.event_pages(before, max_bytes)
  local HEAD_BYTES = 16
  local reply, size = {digits(now)}, 0
  for back = 1, call('LLEN', KEYS[2]) do
    local page = call('LINDEX', KEYS[2], -back)
    if read('>d', page) < tonumber(before) then
      table.insert(reply, 2, page)
      size = size + #page - HEAD_BYTES
    end
    if size >= tonumber(max_bytes) then break end
  end
  return reply
end

return queries[ARGV[2]](unpack(ARGV, 3))
