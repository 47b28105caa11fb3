// Command standin takes the ioFog Controller's place in lab tests, since no package holds the
// real one. Like the real one it reads its settings from the environment, writes both volumes,
// serves an API and a console, and refuses a request that is not quite right.
//
// With the arguments "resolve NAME..." it prints an address for each name instead. With "crash" it spoils
// its database and fails, and with "unhealthy" it spoils it and never gets ready. As sh, it repeats its input.
package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const (
	databaseVolume = "/home/runner/.npm-global/lib/node_modules/controller/src/data/sqlite_files"
	logVolume      = "/var/log/iofog-controller"
	tlsFolder      = "/etc/iofog/controller-cert"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case filepath.Base(os.Args[0]) == "sh":
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println("sh heard", lines.Text())
		}
	case len(args) == 0:
		err = serve(true)
	case args[0] == "unhealthy":
		spoil()
		err = serve(false)
	case args[0] == "resolve":
		err = resolve(args[1:])
	case args[0] == "crash":
		spoil()
		// Real programs do print their secrets.
		err = fmt.Errorf("cannot sign in with %s", os.Getenv("OIDC_BOOTSTRAP_ADMIN_PASSWORD"))
	default:
		err = fmt.Errorf("unknown argument %q", args[0])
	}
	if err != nil {
		log.Fatal(err)
	}
}

// spoil does what a migration that goes wrong might.
func spoil() {
	_ = os.RemoveAll(filepath.Join(databaseVolume, "starts"))
	_ = os.WriteFile(filepath.Join(databaseVolume, "spoilt"), nil, 0o600)
}

func serve(ready bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if os.Getuid() == 0 {
		return errors.New("the Controller does not run as root")
	}
	if err := errors.Join(recordStart(databaseVolume), recordStart(logVolume)); err != nil {
		return err
	}
	secure, err := tlsConfig()
	if err != nil {
		return err
	}

	api := newAPI(ready)
	console := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "stand-in console")
	})

	failed := make(chan error, 2)
	go func() { failed <- listen(cmp.Or(os.Getenv("API_PORT"), "51121"), api, secure) }()
	go func() { failed <- listen(cmp.Or(os.Getenv("CONSOLE_PORT"), "8008"), console, secure) }()
	log.Print("started, with the password ", os.Getenv("OIDC_BOOTSTRAP_ADMIN_PASSWORD"))
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		log.Print("stopped")
		return nil
	}
}

// recordStart leaves one more file in VOLUME/starts, a folder that only the container's user may
// enter: the hardest case for whoever deletes the volume.
func recordStart(volume string) error {
	starts := filepath.Join(volume, "starts")
	if err := os.MkdirAll(starts, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(starts, time.Now().Format(time.RFC3339Nano)), nil, 0o600)
}

// tlsConfig returns nil if the environment names no certificate.
func tlsConfig() (*tls.Config, error) {
	var read func(part string) ([]byte, error)
	switch {
	case os.Getenv("TLS_PATH_CERT") != "":
		read = func(part string) ([]byte, error) {
			return os.ReadFile(filepath.Join(tlsFolder, os.Getenv("TLS_PATH_"+part)))
		}
	case os.Getenv("TLS_BASE64_CERT") != "":
		read = func(part string) ([]byte, error) {
			return base64.StdEncoding.DecodeString(os.Getenv("TLS_BASE64_" + part))
		}
	default:
		return nil, nil
	}
	cert, certErr := read("CERT")
	key, keyErr := read("KEY")
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &tls.Config{Certificates: []tls.Certificate{pair}}, err
}

func listen(port string, handler http.Handler, secure *tls.Config) error {
	server := &http.Server{Addr: ":" + port, Handler: handler, TLSConfig: secure, ReadHeaderTimeout: 10 * time.Second}
	if secure != nil {
		return server.ListenAndServeTLS("", "")
	}
	return server.ListenAndServe()
}

func resolve(names []string) error {
	for _, name := range names {
		addresses, err := net.DefaultResolver.LookupHost(context.Background(), name)
		if err != nil {
			return err
		}
		fmt.Println(addresses[0])
	}
	return nil
}
