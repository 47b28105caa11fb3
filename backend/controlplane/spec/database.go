package spec

import (
	"net/netip"
	"strings"

	"holdfast/backend/base/secret"
)

// Database is an external database, in place of SQLite on the private volume.
type Database struct {
	Provider     string       `json:"provider,omitzero"`
	User         string       `json:"user,omitzero"`
	Host         string       `json:"host,omitzero"`
	Port         *int         `json:"port,omitzero"`
	Password     secret.Value `json:"password,omitzero"`
	DatabaseName string       `json:"databaseName,omitzero"`
	SSL          *bool        `json:"ssl,omitzero"`
	CA           secret.Value `json:"ca,omitzero"`
}

// UsesTLS reports whether the Controller connects with TLS.
func (db Database) UsesTLS() bool { return db.SSL != nil && *db.SSL }

// Authority returns the PEM file of the database's CA, or nil.
func (db Database) Authority() []byte {
	file, err := pemOf(db.CA)
	if err != nil || len(file) == 0 {
		return nil
	}
	return file
}

func (db Database) check(r Remarks) {
	// The Controller loads a file of the provider's name, so even its letter case counts.
	if !checkChoice(r, "spec.database.provider", db.Provider, "sqlite", "postgres", "mysql") {
		return
	}
	provider, host := strings.TrimSpace(db.Provider), strings.TrimSpace(db.Host)
	if provider == "" || provider == "sqlite" {
		if host != "" {
			r.Problem("spec.database.host", "is not used with SQLite; set spec.database.provider to postgres or mysql")
		}
		return
	}
	for _, field := range [][2]string{{"host", host}, {"user", db.User}, {"databaseName", db.DatabaseName}} {
		if blank(field[1]) {
			r.Problem("spec.database."+field[0], "is required when spec.database.provider is %s", provider)
		}
	}
	address, err := netip.ParseAddr(host)
	if strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback() {
		r.Problem("spec.database.host", "is the Controller's own container; give an address that a container can reach")
	}
	if !db.CA.IsZero() && !db.UsesTLS() {
		r.Problem("spec.database.ca", "is used only with TLS; set spec.database.ssl to true, or remove it")
	}
}
