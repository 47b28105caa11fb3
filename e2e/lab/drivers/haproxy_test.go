//go:build lab

package drivers

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/haproxy"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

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

	backend.Sites, backend.Params = []string{"one", "three"}, nil
	assert.Equal(t, fields{"three": "the backend db has no server three; add it to HAProxy's configuration"},
		c.do(backend, driver.Observe).Unservable)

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

// reloadable is an HAProxy with the servers a and b behind two frontends, and another backend that uses a's host.
type reloadable struct {
	controller
	dir, config string
}

func newReloadable(t *testing.T) reloadable {
	own, _ := link(t)
	own.IP(t, "address add 10.9.0.3/24 dev eth0")
	go echo(own.Listen(t, "127.0.0.1:8001"), "a")
	go echo(own.Listen(t, "127.0.0.2:8001"), "b")
	go echo(own.Listen(t, "127.0.0.1:8003"), "other")
	dir := labenv.Dir(t)
	config := harness.WriteFile(t, dir, "haproxy.cfg", fmt.Sprintf(`global
	stats socket %s/admin level admin
	stats socket 10.9.0.3:9999 level admin
resolvers silent
	nameserver none 127.0.0.1:54
defaults
	timeout connect 1s
	timeout client 1h
	timeout server 1h
frontend front
	bind 127.0.0.1:8000
	default_backend db
backend db
	server a 127.0.0.1:8001
	server b 127.0.0.2:8001 disabled weight 0
listen other
	bind 127.0.0.1:8010
	server a 127.0.0.1:8003
backend named
	server a gone.test:8001 resolvers silent init-addr none
`, dir))
	connection := fields{"address": "unix://" + dir + "/admin", "node": "a"}
	return reloadable{controller{t: t, Type: haproxy.Type, connection: connection}, dir, config}
}

func (r reloadable) start(flags ...string) *harness.Process {
	process := harness.Background(r.t, exec.Command("haproxy", append([]string{"-db", "-f", r.config}, flags...)...))
	harness.Eventually(r.t, "it answers", func() bool { _, err := r.validate(); return err == nil })
	return process
}

func (r reloadable) connect(port, want string) net.Conn {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	require.Equal(r.t, want, answers(conn, labenv.Patience))
	return conn
}

func TestLabHAProxyEndsTheSessionsThatAReloadHasLeft(t *testing.T) {
	shield := bind("shield", driver.RoleShield, "db/a", "")
	service := at("b", bind("backend", driver.RoleService, "db", ""))
	for name, start := range map[string]func(*reloadable) (reload func()){
		"through the kernel": func(r *reloadable) func() {
			old := r.start()
			return func() { r.start("-sf", strconv.Itoa(old.PID())) }
		},
		"through the master": func(r *reloadable) func() {
			r.connection["address"] = "10.9.0.3:9998"
			master := r.start("-W", "-S", "10.9.0.3:9998")
			return func() { master.Signal(syscall.SIGUSR2) }
		},
	} {
		for _, last := range []step{{shield, driver.Raise, "raised"}, {service, driver.Point, "pointed b"}} {
			t.Run(name+" "+last.want, func(t *testing.T) {
				r := newReloadable(t)
				reload := start(&r)
				writer, bystander := r.connect("8000", "a"), r.connect("8010", "other")
				marker := bind("shield", driver.RoleShield, "named/a", "")
				r.do(marker, driver.Raise)
				reload()
				r.awaits(marker, "lowered") // the new process has forgotten it
				require.Equal(t, "a", answers(writer, labenv.Patience))
				assert.Contains(t, r.do(shield, driver.Observe).Detail, "1 more in processes from before a reload")

				r.do(last.call, last.action)
				r.awaits(last.call, last.want)
				assert.Empty(t, answers(writer, labenv.Patience))
				assert.Equal(t, "other", answers(bystander, labenv.Patience))
			})
		}
	}
}

func TestLabHAProxyShieldsOnlyWhatItCanSee(t *testing.T) {
	r := newReloadable(t)
	r.start()
	unresolved := bind("shield", driver.RoleShield, "named/a", "")
	assert.Equal(t, "lowered", r.sees(unresolved), "the name may resolve again")
	r.do(unresolved, driver.Raise)
	assert.Equal(t, "raised", r.sees(unresolved))

	remote, shield := r.with(fields{"address": "10.9.0.3:9999"}), bind("shield", driver.RoleShield, "db/a", "")
	found, err := remote.validate()
	require.NoError(t, err)
	assert.Contains(t, found.Unfit["shield"], "give the master socket")
	assert.Contains(t, remote.do(shield, driver.Observe).Obstacle, "give the master socket")
	assert.Equal(t, "unknown", remote.sees(unresolved))
	service := at("b", bind("backend", driver.RoleService, "db", ""))
	remote.do(service, driver.Point)
	assert.Equal(t, "pointed b", remote.sees(service))
	r.connect("8000", "b")
}
