package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"holdfast/backend/failover/driver"
)

// The transports.
const (
	overSocket = "unix"
	overTLS    = "tls"
	overSSH    = "ssh"
)

// target is a URI, taken apart.
type target struct {
	transport string
	// host is empty for a socket, and port for the transport's usual one.
	host, port string
	// sockets are those to try on the host. A host has the second if it runs a daemon for each driver.
	sockets []string
	// name is the URI as the host itself would write it.
	name string
}

func parseURI(text string) (to target, _ error) {
	uri, err := url.Parse(text)
	if err != nil || uri.Scheme == "" || uri.Opaque != "" {
		return to, errors.New("must be a URI such as qemu:///system or qemu+ssh://kvm.example.com/system")
	}
	hypervisor, transport, _ := strings.Cut(uri.Scheme, "+")
	if transport == "" && uri.Host != "" {
		transport = overTLS // as in libvirt's own clients
	}
	to = target{
		transport: cmp.Or(transport, overSocket), host: uri.Hostname(), port: uri.Port(), name: hypervisor + "://" + uri.Path,
		sockets: []string{"/run/libvirt/libvirt-sock", "/run/libvirt/virt" + hypervisor + "d-sock"},
	}
	query := uri.Query()
	if socket := query.Get("socket"); to.transport != overTLS && driver.IsPath(socket) == nil {
		to.sockets = []string{socket}
		query.Del("socket")
	}
	switch {
	case to.transport != overSocket && to.transport != overTLS && to.transport != overSSH:
		return to, errors.New("must have the transport unix, tls or ssh")
	case (to.transport == overSocket) != (to.host == ""):
		return to, errors.New("must name a host for tls and ssh, and none for a socket")
	case uri.User != nil:
		return to, errors.New("must hold no user; give that in auth.config.username")
	case len(query) > 0 || uri.Fragment != "":
		return to, errors.New("may have no parameter but socket, with a path; keys and certificates come from auth and ca")
	}
	return to, nil
}

func checkURI(text string) error {
	_, err := parseURI(text)
	return err
}

func checkConnection(connection map[string]string) error {
	to, err := parseURI(connection["uri"])
	isWellWritten := err == nil
	hasTLS := connection[driver.CA.Name] != "" || connection[driver.Insecure.Name] == "true"
	switch {
	case !isWellWritten:
		return nil // that field has the problem
	case to.transport == overSocket && connection[driver.Node.Name] == "":
		return fmt.Errorf("its uri is a socket, so it needs node: %s", driver.Node.Help)
	case to.transport == overSSH && connection[hostKey.Name] == "":
		return fmt.Errorf("its uri has the transport ssh, so it needs host_key: %s", hostKey.Help)
	case to.transport != overSSH && connection[hostKey.Name] != "":
		return errors.New("host_key is only for the transport ssh; remove it")
	case to.transport != overTLS && hasTLS:
		return errors.New("ca and insecure_skip_verify are only for the transport tls; remove them")
	}
	return nil
}
