package app

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/access/credential"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/trust"
)

// WebOptions say how the API and the console are reached.
type WebOptions struct {
	CertFile, KeyFile string
	AllowPlainHTTP    bool
	TrustedProxies    []string
}

// OIDCOptions name the identity provider. They are a node's own, so that no admin can swap the provider for theirs.
type OIDCOptions struct {
	Issuer, ClientID, ClientSecretFile, CAFile, Audience, RoleClaim string
	Scopes, Admins, Operators, Viewers                              []string
	// Recheck is how often the provider is asked about each person. Zero stands for the default.
	Recheck time.Duration
}

// SecretOptions say where the providers file and vault read.
type SecretOptions struct {
	Folder                                             string
	VaultAddr, VaultTokenFile, VaultCA, VaultNamespace string
}

// access is those three, checked and ready for use.
type access struct {
	proxies  []netip.Prefix
	provider *oidc.Provider
	vault    *credential.VaultClient
}

const outsideTimeout = 5 * time.Second

func badFlag(flag, format string, args ...any) error {
	return fault.New(fault.InvalidArgument, flag+" "+format, args...)
}

func (o *Options) access() (a access, err error) {
	if (o.Web.CertFile == "") != (o.Web.KeyFile == "") {
		return a, badFlag("--tls-cert", "and --tls-key go together")
	}
	host, _, err := net.SplitHostPort(o.Listen)
	onLoopback := err == nil && trust.IsLoopback(host)
	if o.Web.CertFile == "" && !o.Web.AllowPlainHTTP && !onLoopback {
		return a, badFlag("--listen", "%s would carry passwords and tokens over the network in the clear; "+
			"give --tls-cert and --tls-key, or behind a proxy --allow-plain-http", o.Listen)
	}
	for _, text := range o.Web.TrustedProxies {
		proxy, err := parseAddressOrNetwork(strings.TrimSpace(text))
		if err != nil {
			return a, badFlag("--trusted-proxies", "takes addresses and networks, such as 10.0.0.5,10.1.0.0/24")
		}
		a.proxies = append(a.proxies, proxy)
	}
	a.provider, err = o.OIDC.provider()
	if err != nil {
		return a, err
	}
	a.vault, err = o.Secrets.check()
	return a, err
}

func parseAddressOrNetwork(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	return netip.ParsePrefix(text)
}

func (o OIDCOptions) provider() (*oidc.Provider, error) {
	mapped := len(o.Admins)+len(o.Operators)+len(o.Viewers) > 0
	otherFlags := mapped || len(o.Scopes) > 0 || o.ClientID+o.ClientSecretFile+o.CAFile+o.Audience+o.RoleClaim != "" ||
		o.Recheck != 0
	switch {
	case o.Issuer == "" && otherFlags:
		return nil, badFlag("--oidc-issuer", "is missing, and the other --oidc flags need it")
	case o.Issuer == "":
		return nil, nil
	case trust.CheckPrivateURL(o.Issuer) != nil:
		return nil, badFlag("--oidc-issuer", "%v", trust.CheckPrivateURL(o.Issuer))
	case o.Recheck < 0 || o.Recheck > 0 && o.Recheck < 100*time.Millisecond || o.Recheck > time.Hour:
		return nil, badFlag("--oidc-recheck", "must be from 100ms to 1h")
	case o.ClientID == "":
		return nil, badFlag("--oidc-client-id", "is missing")
	case !mapped:
		return nil, badFlag("--oidc-admins,",
			"--oidc-operators or --oidc-viewers must name a group, or nobody would have a role")
	}
	clientSecret := func() (string, error) { return readOptional("--oidc-client-secret-file", o.ClientSecretFile) }
	if _, err := clientSecret(); err != nil {
		return nil, err
	}
	settings, err := trustFile("--oidc-ca", o.CAFile)
	if err != nil {
		return nil, err
	}
	if o.RoleClaim == "" {
		o.RoleClaim = "groups"
	}
	return oidc.New(oidc.Config{
		Issuer:       o.Issuer,
		ClientID:     o.ClientID,
		ClientSecret: clientSecret,
		Audience:     o.Audience,
		Scopes:       o.Scopes,
		RoleClaim:    o.RoleClaim,
		Roles: map[identity.Role][]string{
			identity.Admin:    o.Admins,
			identity.Operator: o.Operators,
			identity.Viewer:   o.Viewers,
		},
		Client: trust.Client(settings, outsideTimeout),
	}), nil
}

func (o *SecretOptions) check() (vault *credential.VaultClient, err error) {
	if o.Folder != "" {
		if info, err := os.Stat(o.Folder); err != nil || !info.IsDir() {
			return nil, badFlag("--secrets-dir", "%s is not a folder", o.Folder)
		}
		o.Folder, err = filepath.Abs(o.Folder)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case o.VaultAddr+o.VaultTokenFile+o.VaultCA+o.VaultNamespace == "":
		return nil, nil
	case trust.CheckPrivateURL(o.VaultAddr) != nil:
		return nil, badFlag("--vault-addr", "%v", trust.CheckPrivateURL(o.VaultAddr))
	case o.VaultTokenFile == "":
		return nil, badFlag("--vault-token-file", "is missing")
	}
	settings, err := trustFile("--vault-ca", o.VaultCA)
	return &credential.VaultClient{
		Address:   o.VaultAddr,
		Namespace: o.VaultNamespace,
		TokenFile: o.VaultTokenFile,
		HTTP:      trust.Client(settings, outsideTimeout),
	}, err
}

func readOptional(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	if text := strings.TrimSpace(string(content)); text != "" {
		return text, nil
	} else if err != nil {
		return "", badFlag(flag, "cannot be read: %v", errors.Unwrap(err)) // not the path, which may be the secret itself
	}
	return "", badFlag(flag, "names an empty file")
}

func trustFile(flag, path string) (*tls.Config, error) {
	authorities, err := readOptional(flag, path)
	if err != nil {
		return nil, err
	}
	settings, err := trust.TLS(authorities)
	if err != nil {
		return nil, badFlag(flag, "%v", err)
	}
	return settings, nil
}

// serverTLS returns nil for a node that serves plain HTTP.
func (n *Node) serverTLS() (*tls.Config, error) {
	if n.Web.CertFile == "" {
		return nil, nil
	}
	certificate, err := trust.LoadCertificate(n.Web.CertFile, n.Web.KeyFile, func(loaded *tls.Certificate, err error) {
		if err == nil {
			n.Logger.Info("serving a new certificate", "expires", loaded.Leaf.NotAfter)
			leaf := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: loaded.Leaf.Raw})
			err = secret.WriteFile(datadir.Dir(n.DataDir).CertificateFile(), leaf)
		}
		if err != nil {
			n.Logger.Warn("the changed certificate is not in use", "error", err)
		}
	})
	if err != nil {
		return nil, badFlag("--tls-cert", "and --tls-key: %v", err)
	}
	return certificate.ServerConfig(), nil
}

// checkProvider says early if people will not be able to sign in. The node does not wait for it.
func (n *Node) checkProvider(ctx context.Context) {
	done := make(chan error, 1)
	go func() { done <- n.access.provider.Check(ctx) }()
	select {
	case err := <-done:
		if err != nil {
			n.Logger.Warn(err.Error())
		}
	case <-ctx.Done():
	}
}
