package lab

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"holdfast/backend/failover/driver"
)

// ServeShop is the process that the demo's plan protects. It starts as a standby, writes its
// URL to out, and serves until parent is closed, so that it cannot outlive the demo.
func ServeShop(site string, parent io.Reader, out io.Writer) error {
	var active atomic.Bool
	routes := http.NewServeMux()
	routes.HandleFunc("POST /role", func(http.ResponseWriter, *http.Request) { active.Store(true) })
	routes.HandleFunc("DELETE /role", func(http.ResponseWriter, *http.Request) { active.Store(false) })
	routes.HandleFunc("GET /role", func(w http.ResponseWriter, _ *http.Request) {
		role := driver.Standby
		if active.Load() {
			role = driver.Active
		}
		fmt.Fprint(w, role)
	})
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		if !active.Load() {
			http.Error(w, "site "+site+" is a standby", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, "served by site %s, process %d\n", site, os.Getpid())
	})
	server, url, err := serve(routes)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, url)
	_, _ = io.Copy(io.Discard, parent) // however it ends, the parent has gone
	return server.Close()
}

// serve serves on a free port of the loopback address.
func serve(handler http.Handler) (*http.Server, string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends when the server is closed
	return server, "http://" + listener.Addr().String(), nil
}
