package keeper

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"holdfast/backend/controlplane/spec"
)

const (
	signInTimeout = 3 * time.Second
	// invalidPassword is PostgreSQL's code for a wrong password, and for an unknown user.
	invalidPassword = "28P01"
)

// refusedSignIn returns an error if a PostgreSQL server says that the password is wrong. Any other failure proves
// nothing, since the container may know names, and be let in, where the node is not.
func refusedSignIn(ctx context.Context, db spec.Database) error {
	if strings.TrimSpace(db.Provider) != "postgres" {
		return nil
	}
	config, err := pgconn.ParseConfig("host=none port=5432 sslmode=disable")
	if err != nil {
		return nil // the node's own PG variables are at fault, and not the manifest
	}
	config.Host = strings.TrimSpace(db.Host)
	config.User = strings.TrimSpace(db.User)
	config.Password = strings.TrimSpace(db.Password.Reveal())
	config.Database = strings.TrimSpace(db.DatabaseName)
	if db.Port != nil {
		config.Port = uint16(*db.Port)
	}
	if db.UsesTLS() {
		// As the Controller does, it checks the server only against a CA that the manifest gives.
		roots := x509.NewCertPool()
		hasRoots := roots.AppendCertsFromPEM(db.Authority())
		config.TLSConfig = &tls.Config{ServerName: config.Host, RootCAs: roots, InsecureSkipVerify: !hasRoots}
	}
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	connection, err := pgconn.ConnectConfig(ctx, config)
	if refusal, said := errors.AsType[*pgconn.PgError](err); said && refusal.Code == invalidPassword {
		return fmt.Errorf("the database at %s refuses the password of %s", config.Host, config.User)
	}
	if err == nil {
		_ = connection.Close(ctx) // the answer is in
	}
	return nil
}
