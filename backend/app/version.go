package app

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

	"holdfast/migrations"
)

// version is set by the linker in a release.
var version string

// Version returns the program's version: a release's, or else what the Go toolchain stamped.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if version == "" && ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(version, "development")
}

// Build describes the program.
type Build struct {
	Version string `json:"version"`
	// Format is the newest cluster format that it reads.
	Format   uint64 `json:"format"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// ThisBuild describes the running program.
func ThisBuild() Build {
	return Build{Version(), migrations.Format(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}
