// Package browser tests the console in headless Chromium, against real nodes. This
// folder also holds the tools that check the console's script.
package browser
