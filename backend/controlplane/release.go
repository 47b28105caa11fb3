package controlplane

import (
	"encoding/json"
	"fmt"

	"holdfast/backend/secret"
)

// release is a spec that the node has found it can run. The node keeps its own copy of the last
// one, so that it can still repair the Controller while a newer spec waits for its image.
type release struct {
	Spec    Spec              `json:"spec"`
	Secrets map[string]string `json:"secrets"` // since Spec marshals them as masks

	digest string
}

func newRelease(keys *secret.Keyring, spec Spec) (*release, error) {
	secrets := secret.Collect(&spec)
	data, err := json.Marshal(release{Spec: spec.forContainer(), Secrets: secrets})
	return &release{Spec: spec, Secrets: secrets, digest: keys.Digest("controlplane release", data)}, err
}

// forContainer leaves out what makes no difference to the container: where its image comes from.
func (s Spec) forContainer() Spec {
	s.Controller.Registry = nil
	return s
}

func (r *release) seal(keys *secret.Keyring, uuid string) (string, error) {
	data, err := json.Marshal(r)
	return keys.Seal(observationsTable+"/"+uuid, data), err
}

func openRelease(keys *secret.Keyring, uuid, sealed string) (*release, error) {
	data, err := keys.Open(observationsTable+"/"+uuid, sealed)
	if err != nil {
		return nil, err
	}
	var r release
	if json.Unmarshal(data, &r) != nil || len(secret.Unmask(&r.Spec, r.Secrets)) > 0 {
		return nil, fmt.Errorf("the node's copy of the spec of %s is damaged", uuid)
	}
	return newRelease(keys, r.Spec)
}
