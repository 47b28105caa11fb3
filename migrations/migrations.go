// Package migrations embeds the schema of a node's two SQLite files, as goose migrations.
//
// In replicated/, the hundreds of a file's number are the cluster format that it belongs
// to: 0101 to 0199 make format 1. They run when the entry that raises the format is
// applied, so they must give the same result on every node. The files in local/ run at start.
package migrations

import "embed"

// Format is the newest cluster format that this version can read and write.
const Format = 1

// Files holds the folders replicated and local.
//
//go:embed replicated local
var Files embed.FS

// LastOf returns the highest migration number that belongs to a format.
func LastOf(format uint64) int64 {
	return int64(format)*100 + 99
}
