//go:build lab

package drivers

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/dns"
	"holdfast/backend/failover/driver/haproxy"
	"holdfast/backend/failover/driver/vip"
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

func TestLabDNS(t *testing.T) {
	link(t)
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
zone:
  - domain: example.test
    storage: %[1]s
    acl: holdfast
`, dir, key))))
	dig := func(kind string) string {
		said, _ := exec.Command("kdig", "@127.0.0.1", "+noall", "+answer", "+tcp", "db.example.test", kind).Output()
		return strings.Join(strings.Fields(string(said)), " ")
	}
	c := controller{
		t: t, Type: dns.Type, connection: fields{"address": "127.0.0.1", "zone": "example.test"},
		auth: fields{"key_name": "holdfast"}, secrets: fields{"secret": key},
	}
	harness.Eventually(t, "the zone is served", func() bool { _, err := c.validate(); return err == nil })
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

func TestLabHAProxy(t *testing.T) {
	own, _ := link(t)
	go echo(own.Listen(t, "127.0.0.1:8001"), "one")
	go echo(own.Listen(t, "127.0.0.1:8002"), "two")
	dir := labenv.Dir(t)
	config := harness.WriteFile(t, dir, "haproxy.cfg", fmt.Sprintf(`global
	stats socket %s/admin level admin
	stats socket 127.0.0.1:9999 level admin
	stats socket %[1]s/user level user
defaults
	timeout connect 1s
	timeout client 1h
	timeout server 1h
listen db
	bind 127.0.0.1:8000
	server one 127.0.0.1:8001
	server two 127.0.0.1:8002
listen hung
	bind 127.0.0.1:8010
	server a 127.0.0.1:8011
	server b 127.0.0.1:8002 disabled
listen reaped
	bind 127.0.0.1:8020
	timeout server-fin 200ms
	server a 127.0.0.1:8011
`, dir))
	c := controller{t: t, Type: haproxy.Type, connection: fields{"address": "unix://" + dir + "/admin", "node": "a"}}
	start := func() *harness.Process {
		defer harness.Eventually(t, "it answers", func() bool { _, err := c.validate(); return err == nil })
		return harness.Background(t, exec.Command("haproxy", "-db", "-f", config))
	}
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", "127.0.0.1:8000")
		require.NoError(t, err)
		return conn
	}
	process := start()
	backend := bind("backend", driver.RoleService, "db", `{"servers": {"a": "one", "b": "two"}}`)
	shield := bind("shield", driver.RoleShield, "db/one", "")
	c.conforms(suite{
		steps: []step{
			{at("b", backend), driver.Point, "pointed b"},
			{backend, driver.Point, "pointed a"},
			{shield, driver.Raise, "raised"},
			{shield, driver.Lower, "lowered"},
		},
		truth: func() string {
			conn := dial()
			defer func() { _ = conn.Close() }()
			return answers(conn, labenv.Patience)
		},
		wrong: fields{"address": "127.0.0.1:1"}, silent: fields{"address": blackHole + ":9999"},
	})
	overTCP := c.with(fields{"address": "127.0.0.1:9999"})
	assert.Equal(t, []string{"db", "db/one", "db/two", "hung"}, overTCP.resources()[:4])
	_, err := c.with(fields{"address": "unix://" + dir + "/user"}).validate()
	assert.ErrorIs(t, err, driver.ErrDenied)
	_, err = c.with(fields{"address": "unix://" + dir + "/user"}).try(backend, driver.Point)
	assert.ErrorContains(t, err, "Permission denied", "an error is plain text")
	assert.Equal(t, "unknown", c.sees(bind("backend", driver.RoleService, "shop", "")))

	open := dial()
	require.Equal(t, "one", answers(open, labenv.Patience))
	c.do(at("b", backend), driver.Point)
	assert.Empty(t, answers(open, labenv.Patience), "an open connection is ended")
	c.do(shield, driver.Lower)
	assert.Equal(t, "pointed b", c.sees(backend), "lowering a shield does not bring the old owner back")

	dead := own.Listen(t, "127.0.0.1:8011")
	for _, port := range []string{"8010", "8020"} {
		client, err := net.Dial("tcp", "127.0.0.1:"+port)
		require.NoError(t, err)
		fmt.Fprintln(client)
		server, err := dead.Accept()
		require.NoError(t, err)
		defer server.Close()
		require.NoError(t, client.Close())
		_, _ = io.ReadAll(server) // until HAProxy has passed the client's end on
	}
	hung := at("b", bind("backend", driver.RoleService, "hung", ""))
	stuck := bind("shield", driver.RoleShield, "hung/a", "")
	c.do(hung, driver.Point)
	assert.Equal(t, "pointed b", c.sees(hung), "a client that gave up on a dead server holds nothing back")
	assert.Contains(t, c.do(stuck, driver.Observe).Detail, "timeout server-fin")
	stuck.Resource = "reaped/a"
	c.do(stuck, driver.Raise)
	c.awaits(stuck, "raised")

	process.Kill()
	start()
	assert.Equal(t, "pointed", c.sees(backend), "a restart forgets")
}

func TestLabVIP(t *testing.T) {
	own, peer := link(t)
	own.IP(t, "address add 2001:db8::1/64 dev eth0 nodad")
	peer.IP(t, "address add 2001:db8::2/64 dev eth0 nodad")
	c := controller{t: t, Type: vip.Type, connection: fields{"nodes": "a,b"}, host: driver.Host{Site: "a"}}
	ownLink := strings.Fields(own.IP(t, "-brief link show eth0"))[2]
	for _, address := range []string{"10.9.0.50", "2001:db8::50"} {
		call := bind("address", driver.RoleService, address, "")
		c.conforms(suite{
			steps: []step{{call, driver.Point, "pointed a"}, {at("b", call), driver.Point, "pointed"}},
			wrong: fields{"interface": "eth7"},
			truth: func() string { return fmt.Sprint(strings.Count(own.IP(t, "address"), address)) },
		})
		peer.IP(t, "neighbour replace "+address+" lladdr 02:00:00:00:00:77 dev eth0 nud stale")
		harness.Eventually(t, "the neighbour hears of the move", func() bool {
			c.do(call, driver.Point)
			return slices.Contains(strings.Fields(peer.IP(t, "neighbour show "+address)), ownLink)
		})
		neighbour := cmp.Or(fields{"10.9.0.50": peerAddress}[address], "2001:db8::2")
		assert.NotContains(t, own.IP(t, "route get "+neighbour), address, "it is not the host's source")
	}
	_, err := c.try(at("b", bind("address", driver.RoleService, ownAddress, "")), driver.Point)
	assert.ErrorContains(t, err, "this host's own address")
}
