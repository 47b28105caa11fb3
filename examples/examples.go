// Package examples embeds the example manifests, so that the demo works from any folder.
package examples

import "embed"

// Files holds this folder.
//
//go:embed *
var Files embed.FS
