package main

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"os"
	"slices"
	"strings"
)

func inProduction() bool { return os.Getenv("SERVER_DEV_MODE") == "false" }

func apiPort() string { return cmp.Or(os.Getenv("API_PORT"), "51121") }

func consolePort() string {
	if before38 {
		return cmp.Or(os.Getenv("VIEWER_PORT"), "8008")
	}
	return cmp.Or(os.Getenv("CONSOLE_PORT"), "8008")
}

// hasAccounts is false without a public URL, which the Controller's own issuer is named after.
func hasAccounts() bool {
	return !before38 && os.Getenv("AUTH_MODE") == "embedded" && os.Getenv("CONTROLLER_PUBLIC_URL") != ""
}

// checkSettings refuses what the real one does not start with.
func checkSettings() error {
	public := os.Getenv("CONTROLLER_PUBLIC_URL")
	isUnset := func(name string) bool { return os.Getenv(name) == "" }
	keycloak := []string{"KC_URL", "KC_REALM", "KC_REALM_KEY", "KC_CLIENT", "KC_CLIENT_SECRET"}
	switch {
	case !slices.Contains([]string{"", "sqlite", "postgres", "mysql"}, os.Getenv("DB_PROVIDER")):
		return errors.New("there is no such database provider")
	case slices.Contains([]string{"fatal", "trace"}, os.Getenv("LOG_LEVEL")):
		return errors.New("the logger has no such level")
	case !inProduction():
	case before38 && slices.ContainsFunc(keycloak, isUnset):
		return errors.New("production needs Keycloak")
	case before38:
	case public == "":
		return errors.New("production needs a public URL")
	case !strings.HasPrefix(public, "https:") && os.Getenv("AUTH_INSECURE_ALLOW_HTTP") != "true":
		return errors.New("production needs an https URL")
	}
	return nil
}

// tlsConfig returns nil if the environment names no certificate. It opens a path just as it is given.
func tlsConfig() (*tls.Config, error) {
	prefix := "TLS_"
	if before38 {
		prefix = "SSL_"
	}
	var read func(part string) ([]byte, error)
	switch {
	case !inProduction():
		return nil, nil
	case os.Getenv(prefix+"PATH_CERT") != "":
		read = func(part string) ([]byte, error) { return os.ReadFile(os.Getenv(prefix + "PATH_" + part)) }
	case os.Getenv(prefix+"BASE64_CERT") != "":
		read = func(part string) ([]byte, error) {
			return base64.StdEncoding.DecodeString(os.Getenv(prefix + "BASE64_" + part))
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
	return &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}, err
}
