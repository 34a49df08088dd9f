-- Adds ARGV[4...], fields and their counts, to the present period of each step.
-- After the base:
--   <seconds>:<period>  a hash of counts. A field is an RPC id, a space, and the rest

local STEPS = {5 * SECOND, 60 * SECOND, 900 * SECOND}
-- Past this many fields, new ones are counted under RPC id 0.
local MAX_FIELDS = 1024

return once(function(retention)
  for _, step in ipairs(STEPS) do
    local key = BASE .. step / SECOND .. ':' .. digits(floor(now / step))
    local fields = call('HLEN', key)
    for i = 4, #ARGV, 2 do
      local field = ARGV[i]
      if fields >= MAX_FIELDS and call('HEXISTS', key, field) == 0 then field = '0' .. field:match(' .*') end
      if call('HINCRBY', key, field, ARGV[i + 1]) == tonumber(ARGV[i + 1]) then fields = fields + 1 end
    end
    call('PEXPIRE', key, period_ttl(step, retention))
  end
end)
