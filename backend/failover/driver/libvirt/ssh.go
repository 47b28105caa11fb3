package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"holdfast/backend/failover/driver"
)

// parseHostKeys takes lines of a .pub file, or of ssh-keyscan, whose host name then reads as an option.
func parseHostKeys(text string) (keys []ssh.PublicKey) {
	for rest := []byte(text); ; {
		key, _, _, more, err := ssh.ParseAuthorizedKey(rest)
		if err != nil {
			return keys
		}
		keys, rest = append(keys, key), more
	}
}

func checkHostKey(text string) error {
	if len(parseHostKeys(text)) == 0 {
		return errors.New("must be a public key, such as the line in the host's /etc/ssh/ssh_host_ed25519_key.pub")
	}
	return nil
}

var errOtherHostKey = errors.New("has another key than host_key; check the address")

func (h hypervisor) sshConfig() (*ssh.ClientConfig, error) {
	known := parseHostKeys(h.settings.Connection[hostKey.Name])
	config := &ssh.ClientConfig{
		User: h.settings.Auth[driver.Username.Name],
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !slices.ContainsFunc(known, func(one ssh.PublicKey) bool { return bytes.Equal(one.Marshal(), key.Marshal()) }) {
				return errOtherHostKey
			}
			return nil
		},
	}
	for _, key := range known { // a host has a key of each type, and must show one of these
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
		}
	}
	if h.settings.AuthMethod == driver.Password.Name {
		config.Auth = []ssh.AuthMethod{ssh.Password(h.settings.Secrets["password"].Reveal())}
		return config, nil
	}
	signer, err := ssh.ParsePrivateKey([]byte(h.settings.Secrets["key"].Reveal()))
	if err != nil {
		return nil, driver.Denied("ssh-key takes a secret whose key is a private key with no passphrase")
	}
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(signer)}
	return config, nil
}

// tunnel has the SSH server connect to the daemon's socket. It runs no command there.
func (h hypervisor) tunnel(ctx context.Context, plain net.Conn) (net.Conn, error) {
	config, err := h.sshConfig()
	if err != nil {
		return nil, err
	}
	conn, channels, requests, err := ssh.NewClientConn(plain, h.address, config)
	switch {
	case errors.Is(err, errOtherHostKey):
		return nil, fmt.Errorf("%s %w", h.address, errOtherHostKey)
	case err != nil && strings.Contains(err.Error(), "unable to authenticate"):
		return nil, driver.Denied("%s does not let the user %s in", h.address, config.User)
	case err != nil:
		return nil, driver.Unreachable(h.address, cmp.Or(ctx.Err(), err))
	}
	client := ssh.NewClient(conn, channels, requests)
	daemon, err := h.firstSocket(func(socket string) (net.Conn, error) { return client.Dial("unix", socket) })
	if err != nil {
		return nil, fmt.Errorf("on %s, %w, that the user may use the socket, and that sshd allows forwarding", h.address, err)
	}
	return daemon, nil
}
