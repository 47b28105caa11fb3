package keeper

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"holdfast/backend/controlplane/deployment"
	"holdfast/backend/controlplane/docker"
)

const probeTimeout = 2 * time.Second

// prober sends nothing but the question, and only to the node's own container, so any certificate will do.
var prober = &http.Client{
	Timeout:       probeTimeout,
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probe fails unless the Controller says that it is online. The error is the same from one try to the next.
// It returns the certificate that the Controller serves, if any.
func probe(ctx context.Context, r *deployment.Release, c *docker.Container) (certificate []byte, _ error) {
	response, err := get(ctx, r.LocalURL()+"/status")
	if errors.Is(err, syscall.ECONNREFUSED) && c.Address != "" {
		// A node that runs in a container itself does not share the engine's loopback.
		response, err = get(ctx, r.URLAt(c.Address, r.Spec.APIPort())+"/status")
	}
	if err != nil {
		return nil, fmt.Errorf("no answer on the container's port %d", r.Spec.APIPort())
	}
	defer response.Body.Close()
	var answer struct{ Status string }
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET /api/v3/status gives %d", response.StatusCode)
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || answer.Status != "online" {
		return nil, errors.New("GET /api/v3/status does not say online")
	}
	if response.TLS != nil {
		certificate = response.TLS.PeerCertificates[0].Raw
	}
	return certificate, nil
}

func get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return prober.Do(request)
}
