package credential

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"holdfast/backend/base/trust"
)

// VaultClient reads from the KV version 2 engines of HashiCorp Vault.
type VaultClient struct {
	Address   string
	Namespace string
	// TokenFile is read at each request, so that Vault Agent can renew it.
	TokenFile string
	HTTP      *http.Client

	// remembered holds the last answer for each path, in memory alone.
	remembered sync.Map
}

// errVaultAway marks a Vault that said neither yes nor no.
var errVaultAway = errors.New("no answer from Vault")

func (v *VaultClient) read(ctx context.Context, path string, freshness Freshness) (keys, error) {
	last, ok := v.remembered.Load(path)
	if ok && freshness == Remembered {
		return last.(keys), nil
	}
	found, err := v.fetch(ctx, strings.Trim(path, "/"))
	if err == nil {
		v.remembered.Store(path, found)
	} else if !errors.Is(err, errVaultAway) {
		v.remembered.Delete(path)
	}
	return found, err
}

// fetch takes a path as `vault kv get` does, and like it first asks where the engine is mounted.
func (v *VaultClient) fetch(ctx context.Context, path string) (keys, error) {
	var mount struct {
		Path    string
		Options struct{ Version string }
	}
	if err := v.get(ctx, "sys/internal/ui/mounts/"+path, &mount); err != nil {
		return nil, err
	}
	if mount.Options.Version != "2" {
		return nil, fmt.Errorf("in Vault, %s is not a KV engine of version 2", mount.Path)
	}
	var version struct{ Data map[string]json.RawMessage }
	within := strings.TrimPrefix(path, strings.TrimPrefix(mount.Path, v.Namespace+"/"))
	err := v.get(ctx, strings.TrimSuffix(path, within)+"data/"+within, &version)
	return keysOf(version.Data), err
}

// mostRedirects allows for a change of Vault's leader on the way.
const mostRedirects = 3

// toActiveServer follows a standby's redirect, token and all, unless the token would be less safe there.
func toActiveServer(next *http.Request, earlier []*http.Request) error {
	last := earlier[len(earlier)-1]
	leavesTLS := last.URL.Scheme == "https" && next.URL.Scheme != "https"
	switch {
	case next.Response.StatusCode != http.StatusTemporaryRedirect:
		return http.ErrUseLastResponse
	case leavesTLS || trust.CheckPrivateURL(next.URL.String()) != nil:
		return fmt.Errorf("it redirects to %s without TLS; give that server an api_addr with https", next.URL.Host)
	case len(earlier) > mostRedirects:
		return errors.New("its servers redirect to each other; check that each api_addr names that one server")
	}
	return nil
}

func (v *VaultClient) get(ctx context.Context, path string, data any) error {
	token, err := os.ReadFile(v.TokenFile)
	if err != nil {
		return fmt.Errorf("%w, for want of its token: %w", errVaultAway, err)
	}
	address := strings.TrimRight(v.Address, "/") + (&url.URL{Path: "/v1/" + path}).EscapedPath()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Vault-Token", strings.TrimSpace(string(token)))
	request.Header.Set("X-Vault-Namespace", v.Namespace)
	following := *v.HTTP
	following.CheckRedirect = toActiveServer
	response, err := following.Do(request)
	if err != nil {
		return fmt.Errorf("%w at %s: %w", errVaultAway, v.Address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		if json.NewDecoder(io.LimitReader(response.Body, 4*largestSecret)).Decode(&struct{ Data any }{data}) == nil {
			return nil
		}
	case http.StatusForbidden, http.StatusUnauthorized:
		return errors.New("it was refused by Vault; check the path, and the token's policy and expiry")
	case http.StatusNotFound:
		return errors.New("there is no such secret in Vault; write the path as for `vault kv get`, with no data/ in it")
	case http.StatusServiceUnavailable:
		return fmt.Errorf("%w at %s: it is sealed, or has no leader", errVaultAway, v.Address)
	}
	return fmt.Errorf("%w at %s, but %q", errVaultAway, v.Address, response.Status)
}
