// Package web embeds the built console. `make generate` builds dist from src.
package web

import (
	"embed"
	"io/fs"
)

//go:embed dist
var files embed.FS

// Console returns the console's static files.
func Console() fs.FS {
	console, _ := fs.Sub(files, "dist") // fails only for a malformed name
	return console
}
