-- Appends pages to the feed. ARGV[4...] has two for each: its entries, and only its events.
-- After the base:
--   pages   a list. Each is its number, its time, and entries that only Go reads
--   events  the same, with only the events, for the pages that have any

local feed, events = BASE .. 'pages', BASE .. 'events'
local HEAD = '>dd' -- number, time
local MAX_PAGES, MAX_EVENT_PAGES = 512, 256

-- The list must just have got a page.
local function trim(list, most, retention)
  call('LTRIM', list, -most, -1)
  while select(2, read(HEAD, call('LINDEX', list, 0))) <= now - retention do call('LPOP', list) end
  call('PEXPIRE', list, ms(retention))
end

return once(function(retention)
  -- A new feed starts at the time, which is past every cursor of an earlier one.
  local latest = call('LINDEX', feed, -1)
  local number = latest and read(HEAD, latest) or now
  local has_events = false
  for i = 4, #ARGV, 2 do
    number = number + 1
    local head = pack(HEAD, number, now)
    call('RPUSH', feed, head .. ARGV[i])
    if ARGV[i + 1] ~= '' then
      call('RPUSH', events, head .. ARGV[i + 1])
      has_events = true
    end
  end
  trim(feed, MAX_PAGES, retention)
  if has_events then trim(events, MAX_EVENT_PAGES, retention) end
end)
