// Package migrations embeds the schema of a node's two SQLite files, as goose migrations.
//
// In replicated/, the hundreds of a file's number are the cluster format that it belongs
// to: 0101 to 0199 make format 1. They run when the entry that raises the format is
// applied, so they must give the same result on every node. The files in local/ run at start.
package migrations

import (
	"embed"
	"io/fs"
	"strconv"
	"strings"
)

//go:embed replicated local
var embedded embed.FS

// Files holds the folders replicated and local.
var Files fs.FS = embedded

// Format returns the newest cluster format that this version can read and write: that of its last migration.
func Format() uint64 {
	files, _ := fs.ReadDir(Files, "replicated") // embedded, and sorted by name
	digits, _, _ := strings.Cut(files[len(files)-1].Name(), "_")
	number, _ := strconv.ParseUint(digits, 10, 64) // goose refuses a file that has no number
	return number / 100
}

// LastOf returns the highest migration number that belongs to a format.
func LastOf(format uint64) int64 {
	return int64(format)*100 + 99
}
