// Package version says which build this is.
package version

import "runtime/debug"

// release is set by "make dist", with -ldflags -X.
var release string

// String returns the release, or else the version that Go stamped on the build.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
