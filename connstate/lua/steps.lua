-- Starts the script that runs a batch of steps, each on one identity. The steps are in
-- connect.lua and players.lua, which also ends the script.

local TRANSFER_WINDOW, HANDOVER_WAIT, DEBT_LIFE = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local FIRST_STEP_ARG = 5
local MAX_MARKS = 1024
local steps = {}

