// Package build identifies the running program.
package build

import (
	"runtime/debug"
)

// version is set by the linker in packaged builds.
var version string

// Version names the build for people: a release, a commit, or "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
