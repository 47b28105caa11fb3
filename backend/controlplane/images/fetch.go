package images

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"holdfast/backend/controlplane/docker"
)

// fetch reads the image from its registry, checks its digests, and streams it to the engine as an archive.
func (s Source) fetch(ctx context.Context, client *docker.Engine, platform string, progress func(percent int)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	image, err := s.open(ctx, transport, platform)
	if err != nil {
		return fmt.Errorf("pulling %s: %w", s.remote, err)
	}
	tag, err := name.NewTag(s.Name)
	if err != nil {
		return err
	}
	size, err := tarball.CalculateSize(map[name.Reference]v1.Image{tag: image})
	if err != nil {
		return fmt.Errorf("pulling %s: %w", s.remote, err)
	}

	archive, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := tarball.Write(tag, image, &meter{Writer: writer, size: size, progress: progress})
		writer.CloseWithError(err)
		written <- err
	}()
	_, err = client.Load(ctx, archive)
	cancel()
	err = cmp.Or(err, archive.Close())
	// When the registry fails, the engine can say only that the archive broke off.
	cause := <-written
	if err != nil && cause != nil && !errors.Is(cause, io.ErrClosedPipe) && !errors.Is(cause, context.Canceled) {
		return fmt.Errorf("pulling %s: %w", s.remote, cause)
	}
	return err
}

func (s Source) open(ctx context.Context, transport *http.Transport, platform string) (v1.Image, error) {
	wanted, err := v1.ParsePlatform(cmp.Or(platform, "linux/"+runtime.GOARCH))
	if err != nil {
		return nil, err
	}
	roots, _ := s.registry.roots()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, InsecureSkipVerify: s.registry.Insecure}
	transport.ResponseHeaderTimeout = time.Minute
	var carrier http.RoundTripper = tlsOnly{transport}
	var leniency []name.Option
	if s.registry.Insecure {
		carrier = transport
		leniency = []name.Option{name.Insecure}
	}
	ref, err := name.ParseReference(s.remote.String(), leniency...)
	if err != nil {
		return nil, err
	}
	login := authn.Anonymous
	if s.registry.Private {
		login = &authn.Basic{Username: s.registry.Username, Password: s.registry.Password.Reveal()}
	}
	return remote.Image(ref, remote.WithContext(ctx), remote.WithTransport(carrier), remote.WithAuth(login),
		remote.WithPlatform(*wanted))
}

// tlsOnly keeps the library from falling back to plain HTTP, as it does for private addresses.
type tlsOnly struct{ next http.RoundTripper }

func (t tlsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("plain HTTP needs spec.insecure in the Registry")
	}
	return t.next.RoundTrip(request)
}

type meter struct {
	io.Writer
	size, written int64
	progress      func(percent int)
}

func (m *meter) Write(p []byte) (int, error) {
	m.written += int64(len(p))
	m.progress(int(min(100, 100*m.written/m.size)))
	return m.Writer.Write(p)
}
