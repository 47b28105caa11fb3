//go:build lab

package drivers

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/dns"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

// relay passes connections on to an address. It calls hold with the first bytes of each.
func relay(t *testing.T, to string, hold func(first []byte)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				first := make([]byte, 4096)
				n, _ := conn.Read(first)
				hold(first[:n])
				if onward, err := net.Dial("tcp", to); err == nil {
					_, _ = onward.Write(first[:n])
					_, _ = io.Copy(conn, onward)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// startKnot serves the zone example.test, which the key holdfast may change.
func startKnot(t *testing.T) controller {
	dir, key := labenv.Dir(t), base64.StdEncoding.EncodeToString([]byte("a key of thirty-two bytes or so."))
	harness.WriteFile(t, dir, "example.test.zone",
		"@ 60 SOA ns admin 1 60 60 60 60\n@ NS ns\nns A 127.0.0.1\nwww CNAME ns\n")
	harness.Background(t, exec.Command("knotd", "-c", harness.WriteFile(t, dir, "knot.conf", fmt.Sprintf(`server:
  rundir: %s
  listen: 127.0.0.1@53
database:
  storage: %[1]s
key:
  - id: holdfast
    algorithm: hmac-sha256
    secret: %s
acl:
  - id: holdfast
    key: holdfast
    action: [update, transfer]
  - id: narrow
    address: 127.0.0.1
    action: update
    update-type: [A, AAAA]
zone:
  - domain: example.test
    storage: %[1]s
    acl: [holdfast, narrow]
`, dir, key))))
	c := controller{
		t: t, Type: dns.Type, connection: fields{"address": "127.0.0.1", "zone": "example.test"},
		auth: fields{"key_name": "holdfast"}, secrets: fields{"secret": key},
	}
	harness.Eventually(t, "the zone is served", func() bool { _, err := c.validate(); return err == nil })
	return c
}

func TestLabDNS(t *testing.T) {
	link(t)
	c := startKnot(t)
	dig := func(kind string) string {
		said, _ := exec.Command("kdig", "@127.0.0.1", "+noall", "+answer", "+tcp", "db.example.test", kind).Output()
		return strings.Join(strings.Fields(string(said)), " ")
	}
	record := bind("record", driver.RoleService, "db.example.test",
		`{"ttl": 7, "addresses": {"a": "192.0.2.1", "b": ["192.0.2.2", "2001:db8::2"]}}`)
	c.conforms(suite{
		steps: []step{
			{record, driver.Observe, "pointed"},
			{at("b", record), driver.Point, "pointed b"},
			{record, driver.Point, "pointed a"},
		},
		truth: func() string { return dig("A") + dig("AAAA") },
		wrong: fields{"address": "127.0.0.1:54"}, silent: fields{"address": blackHole},
		wrongSecrets: fields{"secret": base64.StdEncoding.EncodeToString([]byte("another"))},
	})
	assert.Equal(t, "db.example.test. 7 IN A 192.0.2.1", dig("A")+dig("AAAA"))
	assert.Equal(t, []string{"db.example.test", "ns.example.test"}, c.resources())
	_, err := c.with(fields{"zone": "other.test"}).validate()
	assert.ErrorContains(t, err, "does not serve the zone")
	assert.Equal(t, "unknown", c.sees(bind("record", driver.RoleService, "www.example.test", "")), "an alias")

	serial := func() string {
		return labenv.Output(t, exec.Command("kdig", "@127.0.0.1", "+short", "example.test", "SOA"))
	}
	before, narrow := serial(), c
	assert.Empty(t, c.do(record, driver.Observe).Obstacle)
	assert.Equal(t, before, serial(), "trying the key changes nothing")
	narrow.method, narrow.secrets = "none", nil
	assert.Contains(t, narrow.do(record, driver.Observe).Obstacle, "TXT record _holdfast.db.example.test. must be open")

	// An old leader has read the stamp, and its update is held up while a new one points the name.
	newer := at("b", record)
	newer.Epoch = 2
	frozen := c.with(fields{"address": relay(t, "127.0.0.1:53", func(first []byte) {
		if isUpdate := len(first) > 4 && first[4]>>3&15 == 5; isUpdate {
			c.do(newer, driver.Point)
		}
	})})
	_, err = frozen.try(record, driver.Point)
	assert.ErrorContains(t, err, "refused the update, as another came first")
	_, err = c.try(record, driver.Point)
	assert.ErrorContains(t, err, "newer epoch 2")
	want := driver.Answer{
		State: driver.Pointed, Site: "b", Epoch: 2, Detail: "db.example.test. is [192.0.2.2 2001:db8::2]",
	}
	assert.Equal(t, want, c.do(record, driver.Observe))

	var moving sync.WaitGroup
	moving.Go(func() {
		for i := range 40 {
			newer.Epoch++
			c.do(at([]string{"a", "b"}[i%2], newer), driver.Point)
		}
	})
	for range 40 {
		assert.Contains(t, dig("A"), "192.0.2.", "the record is never empty")
	}
	moving.Wait()
}

// echo answers each line with a name.
func echo(listener net.Listener, name string) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				fmt.Fprintln(conn, name)
			}
			_ = conn.Close()
		}()
	}
}

// answers returns who is at the other end, or "" if nobody says so in time.
func answers(conn net.Conn, patience time.Duration) string {
	_ = conn.SetDeadline(time.Now().Add(patience))
	fmt.Fprintln(conn)
	name, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(name)
}
