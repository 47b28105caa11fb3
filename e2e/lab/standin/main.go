// Command standin takes the ioFog Controller's place in lab tests, since no package holds the
// real one. Like the real one it reads its settings from the environment, writes both volumes,
// serves an API and a console, and refuses a setting or a request that is not quite right.
//
// It acts as 3.8. Given the path of a server.js it is installed there instead, and acts as 3.7 if that is 3.7's place.
// With "keep FOLDER" its database is in a folder that no command gives away.
//
// With the arguments "resolve NAME..." it prints an address for each name instead. With "crash" it spoils
// its database and fails, and with "unhealthy" it spoils it and never gets ready. As sh, it repeats its input.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const logVolume = "/var/log/iofog-controller"

var (
	dataFolder = "/home/runner/.npm-global/lib/node_modules/controller/src/data/sqlite_files"
	before38   bool
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case filepath.Base(os.Args[0]) == "sh":
		shell()
	case len(args) == 0:
		err = serve(true)
	case filepath.Base(args[0]) == "server.js":
		dataFolder = filepath.Join(filepath.Dir(args[0]), "data", "sqlite_files")
		before38 = strings.Contains(args[0], "iofogcontroller")
		err = serve(true)
	case args[0] == "keep":
		dataFolder = args[1]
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

func shell() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if code, err := strconv.Atoi(strings.TrimPrefix(lines.Text(), "exit ")); err == nil {
			os.Exit(code)
		}
		fmt.Println("sh heard", lines.Text())
	}
}

// spoil does what a migration that goes wrong might.
func spoil() {
	_ = os.RemoveAll(filepath.Join(dataFolder, "starts"))
	_ = os.WriteFile(filepath.Join(dataFolder, "spoilt"), nil, 0o600)
}

func serve(ready bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if os.Getuid() == 0 {
		return errors.New("the Controller does not run as root")
	}
	if err := errors.Join(checkSettings(), recordStart(dataFolder), recordStart(logVolume)); err != nil {
		return err
	}
	api, err := newAPI(ready)
	if err != nil {
		return err
	}
	console := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "stand-in console")
	})

	failed := make(chan error, 2)
	if secure, err := tlsConfig(); err != nil {
		log.Print("cannot load the certificate: ", err) // the real one goes on running, and never listens
	} else {
		go func() { failed <- listen(apiPort(), api, secure) }()
		go func() { failed <- listen(consolePort(), console, secure) }()
		log.Print("started, with the password ", os.Getenv("OIDC_BOOTSTRAP_ADMIN_PASSWORD"))
	}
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
