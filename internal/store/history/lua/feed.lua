-- Appends the pages ARGV[4...] to the feed. After the base:
--   pages  a list. Each is its number, its time, and entries that only Go reads

local feed = BASE .. 'pages'
local HEAD = '>dd' -- number, time
local MAX_PAGES = 512

return once(function(retention)
  -- A new feed starts at the time, which is past every cursor of an earlier one.
  local latest = call('LINDEX', feed, -1)
  local number = latest and read(HEAD, latest) or now
  for i = 4, #ARGV do call('RPUSH', feed, pack(HEAD, number + i - 3, now) .. ARGV[i]) end
  call('LTRIM', feed, -MAX_PAGES, -1)
  while select(2, read(HEAD, call('LINDEX', feed, 0))) <= now - retention do call('LPOP', feed) end
  call('PEXPIRE', feed, ms(retention))
end)
