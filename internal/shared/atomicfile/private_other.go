//go:build !windows

package atomicfile

// keepOthersOut has nothing to add to the file's mode.
func keepOthersOut(string) error { return nil }
