// Package dayz tests the mod in sdk/dayz without the game. A small interpreter runs
// the mod's own scripts on a stand-in for the engine, against real nodes.
package dayz
