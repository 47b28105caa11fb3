package keeper

import (
	"context"
	"time"

	"holdfast/backend/controlplane/docker"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/controlplane/spec"
)

// secretsTimeout keeps a Vault that hangs from holding up a repair for long.
const secretsTimeout = 5 * time.Second

// Inspect resolves a spec on this node, and checks it against the node's files and the image, which may be blank.
func Inspect(
	ctx context.Context, declared spec.Spec, image docker.ImageDetails, read images.SecretReader,
) (resolved spec.Spec, findings spec.Findings) {
	ctx, cancel := context.WithTimeout(ctx, secretsTimeout)
	defer cancel()
	resolved, findings.Problems = declared.Resolve(ctx, read)
	resolved.Check(&findings)
	resolved.TLS.CheckFolder(&findings, image.User)
	if spec.LayoutOf(image.Command).Before38 {
		resolved.CheckBefore38(&findings)
	}
	return resolved, findings
}
