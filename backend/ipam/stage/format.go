package stage

import (
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/state"
)

// needsFormat2 refuses a setting that a node of the first release would pass over, while the cluster may have one.
func needsFormat2(tx *store.Tx, document *manifest.Document, path string, isSet bool) {
	if isSet && !state.IsFormat2(tx) {
		document.Problem(path, "%s", UpgradeFirst)
	}
}

// UpgradeFirst says why something is refused in a cluster of format 1.
const UpgradeFirst = "this needs every node to run the new version; finish the upgrade first"

// checkFunctions refuses a template's text that calls a function which not every node has.
func checkFunctions(tx *store.Tx, document *manifest.Document, path, text string) {
	if text == "" || state.IsFormat2(tx) {
		return
	}
	parsed, err := netplan.Parse(text)
	if err == nil && len(parsed.Newer) > 0 {
		document.Problem(path, "it calls %s, and %s", parsed.Newer[0], UpgradeFirst)
	}
}
