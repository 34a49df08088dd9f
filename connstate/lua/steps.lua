-- The start of the script that runs a batch of steps, each on one identity. connect.lua
-- and players.lua add the steps, and players.lua ends with the loop that runs them.

local TRANSFER_WINDOW = tonumber(ARGV[2])
local HANDOVER_WAIT = tonumber(ARGV[3])
local OWING_TTL = tonumber(ARGV[4])
local FIRST_STEP_ARG = 5
local MAX_MARKS = 1024 -- bounds.MaxMarks in Go
local steps = {}
