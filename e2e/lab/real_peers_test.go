//go:build lab

package lab

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const (
	peersAddress     = "10.7.0.9"
	realmURL         = "http://" + peersAddress + ":8080/realms/lab"
	databasePassword = "database-MARKER-4"
)

// controllerPeers is a host with what a real Controller calls: a PostgreSQL server, and a realm to sign in at.
type controllerPeers struct {
	t  *testing.T
	ns *labenv.Namespace
	// databaseCA is the server's own certificate, in base64.
	databaseCA string
}

func startControllerPeers(t *testing.T, network *labenv.Network) *controllerPeers {
	p := &controllerPeers{t: t, ns: network.Join(t, peersAddress+"/24")}
	p.startPostgreSQL()
	p.startRealm()
	return p
}

func (p *controllerPeers) startPostgreSQL() {
	const programs = "/usr/lib/postgresql/15/bin/"
	dir := labenv.Dir(p.t)
	// The Controller's driver checks a server that is named by its address against the name localhost.
	certificate := exec.Command("openssl", strings.Fields("req -x509 -newkey rsa:2048 -nodes -keyout tls.key "+
		"-out tls.crt -subj /CN=database -addext subjectAltName=DNS:localhost,IP:"+peersAddress)...)
	certificate.Dir = dir
	labenv.Output(p.t, certificate)
	file, err := os.ReadFile(filepath.Join(dir, "tls.crt"))
	require.NoError(p.t, err)
	p.databaseCA = base64.StdEncoding.EncodeToString(file)
	harness.WriteFile(p.t, dir, "password", databasePassword)
	harness.WriteFile(p.t, dir, "hba.conf", "hostssl all all all scram-sha-256\n")
	labenv.Output(p.t, exec.Command("chown", "-R", "postgres", dir))

	asPostgres := func(program, args string) *exec.Cmd {
		cmd := p.ns.Command("setpriv", append(
			[]string{"--reuid", "postgres", "--regid", "postgres", "--clear-groups", programs + program},
			strings.Fields(strings.ReplaceAll(args, "DIR", dir))...)...)
		cmd.Dir = dir
		return cmd
	}
	labenv.Output(p.t, asPostgres("initdb", "--no-sync -D DIR/data -U iofog --pwfile DIR/password"))
	harness.Background(p.t, asPostgres("postgres", "-D DIR/data -F -k DIR -h "+peersAddress+
		" -c ssl=on -c ssl_cert_file=DIR/tls.crt -c ssl_key_file=DIR/tls.key -c hba_file=DIR/hba.conf"))
	harness.Eventually(p.t, "PostgreSQL answers", func() bool {
		return asPostgres("pg_isready", "-h "+peersAddress).Run() == nil
	})
}

func (p *controllerPeers) sql(query string) string {
	psql := p.ns.Command("psql", "-At", "-h", peersAddress, "-U", "iofog", "-d", "fog", "-c", query)
	psql.Env = append(os.Environ(), "PGPASSWORD="+databasePassword)
	return labenv.Output(p.t, psql)
}

// database is the manifest's line for the server.
func (p *controllerPeers) database(password string) string {
	return fmt.Sprintf("database: {provider: postgres, host: %s, port: 5432, user: iofog, password: %q, "+
		"databaseName: fog, ssl: true, ca: %s}", peersAddress, password, p.databaseCA)
}

// startRealm stands in for the two routes of Keycloak that a Controller before 3.8 calls to sign an admin in.
func (p *controllerPeers) startRealm() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(p.t, err)
	type object = map[string]any
	routes := http.NewServeMux()
	routes.HandleFunc("GET /realms/lab/protocol/openid-connect/certs", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"keys": []object{
			{"kid": "lab", "kty": "RSA", "e": "AQAB", "n": base64.RawURLEncoding.EncodeToString(key.N.Bytes())},
		}})
	})
	routes.HandleFunc("POST /realms/lab/protocol/openid-connect/token", func(w http.ResponseWriter, r *http.Request) {
		token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
			"typ": "Bearer", "iss": realmURL, "aud": "controller", "exp": time.Now().Add(time.Hour).Unix(),
			"preferred_username": "admin", "resource_access": object{"controller": object{"roles": []string{"admin"}}},
		})
		token.Header["kid"] = "lab"
		signed, err := token.SignedString(key)
		if err != nil || r.FormValue("password") != bootstrapPassword || r.FormValue("client_secret") != "client-MARKER-2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(object{"access_token": signed})
	})
	server := &httptest.Server{Listener: p.ns.Listen(p.t, peersAddress+":8080"), Config: &http.Server{Handler: routes}}
	server.Start()
	p.t.Cleanup(server.Close)
}
