package postgresql

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"holdfast/backend/failover/driver"
)

// Server is one server, as a controller's settings describe it.
type Server struct {
	driver.Settings
	own    address
	peers  map[string]address
	secure *tls.Config
}

type address struct{ host, port string }

func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

// Open contacts nothing. The errors of the server's methods must pass through Scrub before anyone sees them.
func Open(settings driver.Settings) (*Server, error) {
	own := address{strings.Trim(settings.Connection["host"], "[]"), settings.Connection["port"]}
	s := &Server{Settings: settings, own: own, peers: map[string]address{}}
	for _, entry := range driver.Split(settings.Connection["peers"]) {
		site, text, _ := strings.Cut(entry, "=")
		host, port, _ := net.SplitHostPort(driver.WithPort(text, "5432"))
		s.peers[site] = address{host, port}
	}
	var err error
	s.secure, err = settings.TLS()
	return s, err
}

func (s *Server) peer(site string) (address, error) {
	if peer, known := s.peers[site]; known {
		return peer, nil
	}
	return address{}, fmt.Errorf("connection.peers has no server for site %s", site)
}

// errNotServing marks a server that runs, and is starting or stopping.
var errNotServing = errors.New("takes no connections just now")

type session struct {
	conn *pgconn.PgConn
	at   address
}

func (s *Server) connect(ctx context.Context, at address) (*session, error) {
	config, err := pgconn.ParseConfig("host=localhost sslmode=disable target_session_attrs=any")
	if err != nil {
		return nil, err
	}
	port, _ := strconv.ParseUint(at.port, 10, 16)
	config.Host, config.Port, config.Database = at.host, uint16(port), s.Connection["database"]
	config.User, config.Password = s.Auth["username"], s.Secrets["password"].Reveal()
	config.RuntimeParams = map[string]string{"application_name": "holdfast", "search_path": "pg_catalog"}
	if mode := s.Connection["sslmode"]; mode != "disable" && !strings.HasPrefix(at.host, "/") {
		config.TLSConfig = s.secure.Clone()
		config.TLSConfig.ServerName, config.TLSConfig.InsecureSkipVerify = at.host, mode == "require"
	}
	dialed, dial := false, config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		dialed = err == nil
		return conn, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return &session{conn, at}, nil
	case refusal != nil && strings.HasPrefix(refusal.Code, "28"):
		return nil, driver.Denied("%s: %s", at, refusal.Message)
	case refusal != nil && refusal.Code == "57P03":
		return nil, fmt.Errorf("%s %w: %s", at, errNotServing, refusal.Message)
	case refusal != nil:
		return nil, fmt.Errorf("%s: %s", at, refusal.Message)
	case !dialed || untrusted:
		return nil, driver.Unreachable(at.String(), err)
	case strings.Contains(err.Error(), "refused TLS"):
		return nil, fmt.Errorf("%s has no TLS; turn ssl on there, or set connection.sslmode to disable", at)
	}
	return nil, driver.Unanswered(at.String(), err)
}

func (s *session) close(ctx context.Context) { _ = s.conn.Close(ctx) }

// row holds a result's values by column, as text. A null is empty.
type row map[string]string

func (r row) number(column string) uint64 {
	n, _ := strconv.ParseUint(r[column], 10, 64)
	return n
}

// run sends statements one by one, as some may be in no transaction. It returns the first row of the last.
func (s *session) run(ctx context.Context, statements ...string) (row, error) {
	found := row{}
	for _, statement := range statements {
		results, err := s.conn.Exec(ctx, statement).ReadAll()
		if refusal, is := errors.AsType[*pgconn.PgError](err); is {
			return nil, fmt.Errorf("%s: %s", s.at, refusal.Message)
		}
		if err != nil {
			return nil, driver.Unanswered(s.at.String(), err)
		}
		clear(found)
		if len(results[0].Rows) > 0 {
			for i, column := range results[0].FieldDescriptions {
				found[column.Name] = string(results[0].Rows[0][i])
			}
		}
	}
	return found, nil
}

func (s *Server) ask(ctx context.Context, at address, statements ...string) (row, error) {
	session, err := s.connect(ctx, at)
	if err != nil {
		return nil, err
	}
	defer session.close(ctx)
	return session.run(ctx, statements...)
}

// list returns the items of a column that holds a JSON array of strings, or a null.
func (r row) list(column string) (items []string) {
	_ = json.Unmarshal([]byte(r[column]), &items) // a null is no JSON, and has no items
	return items
}

// table returns the entries of a column that holds a JSON object of strings, or a null.
func (r row) table(column string) (entries map[string]string) {
	_ = json.Unmarshal([]byte(r[column]), &entries) // likewise
	return entries
}

// literal is a string for SQL.
func literal(text string) string { return "E" + quoted(text) }

// quoted is a string as both postgresql.conf and, after an E, SQL read it.
func quoted(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`).Replace(text) + "'"
}

// nobodyListens reports whether the host itself has said that no server is there.
func nobodyListens(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT)
}
