//go:build lab

package drivers

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/ocf"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const debiansAgents = "/usr/lib/ocf"

var (
	ocfRole    = bind("role", driver.RoleSwitchover, "", "")
	ocfStop    = bind("stop", driver.RoleFence, "", "")
	ocfHealth  = bind("health", driver.RoleHealth, "", "")
	ocfRestart = bind("restart", driver.RoleRecovery, "", "")
)

func resourceAgent(t *testing.T, root, agent string, parameters fields) controller {
	require.NoFileExists(t, "/usr/sbin/crm_attribute", "these tests are about a host without Pacemaker")
	c := controller{t: t, Type: ocf.Type(ocf.Config{Root: root, Folder: t.TempDir()})}
	c.connection = fields{"node": "a", "agent": agent, "instance_name": "shop"}
	return c.with(parameters)
}

// conformsAsAService takes the service from stopped to active and back, by every way.
func (c controller) conformsAsAService(whenDemoted string, truth func() string) {
	c.conforms(suite{
		steps: []step{
			{ocfRole, driver.Observe, "stopped"},
			{ocfStop, driver.Observe, "unfenced"},
			{ocfRole, driver.Promote, "active"},
			{ocfHealth, driver.Observe, "healthy"},
			{ocfRole, driver.Demote, whenDemoted},
			{ocfHealth, driver.Observe, "unhealthy"},
			{at("b", ocfRole), driver.Rejoin, "standby"},
			{ocfRole, driver.Promote, "active"},
			{ocfStop, driver.Fence, "fenced"},
			{ocfStop, driver.Unfence, "unfenced"},
		},
		truth: truth, wrong: fields{"agent": "heartbeat:Nothing"},
	})
}

func contentOf(path string) func() string {
	return func() string {
		content, err := os.ReadFile(path)
		return fmt.Sprint(strings.TrimSpace(string(content)), err)
	}
}

func TestLabOCFDummy(t *testing.T) {
	state := t.TempDir() + "/state"
	c := resourceAgent(t, debiansAgents, "heartbeat:Dummy", fields{"state": state})
	c.conformsAsAService("stopped", contentOf(state))
	assert.Equal(t, []string{"shop"}, c.resources())

	c.do(ocfStop, driver.Fence)
	_, err := c.try(ocfRestart, driver.Recover)
	assert.ErrorContains(t, err, "shop is fenced")
	assert.NoFileExists(t, state)
	harness.WriteFile(t, filepath.Dir(state), "state", "")
	assert.Equal(t, "unfenced", c.sees(ocfStop), "somebody has started it")
	assert.Equal(t, "active", c.sees(at("b", ocfRole)))
}

func TestLabOCFStateful(t *testing.T) {
	state := t.TempDir() + "/state"
	c := resourceAgent(t, debiansAgents, "ocf:heartbeat:Stateful", fields{"state": state})
	c.conformsAsAService("standby", contentOf(state))
	assert.Contains(t, c.do(at("b", ocfRole), driver.Observe).Obstacle, "follows nobody")
	c.do(ocfStop, driver.Fence)
	c.do(at("b", ocfRole), driver.Rejoin)
	assert.Equal(t, "fenced", c.sees(ocfStop), "it rejoins behind its fence")
	c.do(ocfStop, driver.Unfence)
	assert.Equal(t, "slave\n", read(t, state))

	harness.WriteFile(t, filepath.Dir(state), "state", "garbled")
	assert.Equal(t, "unknown", c.sees(ocfRole), "a service that has failed may be doing anything")
	assert.Equal(t, "unhealthy", c.sees(ocfHealth))
	c.do(ocfRestart, driver.Recover)
	assert.Equal(t, "master\n", read(t, state))
}

func TestLabOCFIPaddr2(t *testing.T) {
	own, _ := link(t)
	c := resourceAgent(t, debiansAgents, "heartbeat:IPaddr2",
		fields{"ip": "10.9.0.60", "cidr_netmask": "24", "arp_count": "1"})
	holds := func() string { return fmt.Sprint(strings.Contains(own.IP(t, "address"), "10.9.0.60/24")) }
	c.conforms(suite{
		steps: []step{{ocfRole, driver.Promote, "active"}, {ocfStop, driver.Fence, "fenced"}}, truth: holds,
	})
	assert.Equal(t, "false", holds())
	c.do(ocfRole, driver.Promote)
	assert.Equal(t, "true", holds())
}

func TestLabOCFRunsARealDaemon(t *testing.T) {
	dir := labenv.Dir(t)
	labenv.Need(t, "nginx", "nginx")
	config := harness.WriteFile(t, dir, "nginx.conf", "pid "+dir+`/pid;
error_log /dev/null;
events {}
http {
	access_log off;
	server {
		listen 127.0.0.1:8080;
		return 204;
	}
}
`)
	c := resourceAgent(t, debiansAgents, "heartbeat:nginx",
		fields{"configfile": config, "status10url": "http://127.0.0.1:8080/"})
	t.Cleanup(func() { c.do(ocfStop, driver.Fence) })
	serves := func() bool {
		answer, err := http.Get("http://127.0.0.1:8080")
		return err == nil && answer.Body.Close() == nil
	}
	c.conforms(suite{
		steps: []step{{ocfRole, driver.Promote, "active"}, {ocfHealth, driver.Observe, "healthy"}},
		truth: contentOf(dir + "/pid"),
	})
	assert.True(t, serves())
	first := read(t, dir+"/pid")
	c.do(ocfRestart, driver.Recover)
	assert.NotEqual(t, first, read(t, dir+"/pid"))
	assert.True(t, serves())
	c.do(ocfRole, driver.Demote)
	assert.Equal(t, "standby", c.sees(at("b", ocfRole)))
	assert.False(t, serves())
}

func TestLabOCFHoldsParametersToTheAgent(t *testing.T) {
	for _, c := range []struct {
		agent      string
		parameters fields
		want       string
	}{
		{"heartbeat:Dummy", fields{"sate": "x"}, "Dummy has no parameter sate; it has state"},
		{"heartbeat:Dummy", fields{"promotable": "true"}, "cannot promote"},
		{"heartbeat:IPaddr2", nil, "the parameter ip of IPaddr2 is missing"},
		{"heartbeat:IPaddr2", fields{"ip": "10.9.0.6", "arp_count": "many"}, "must be a whole number"},
		{"heartbeat:IPaddr2", fields{"ip": "10.9.0.6", "lvs_support": "maybe"}, "must be true or false"},
		{"heartbeat:Dummy", fields{"state": "/nowhere/state"}, "validate-all exited with 2"},
		{"heartbeat:mysql", nil, "needs Pacemaker to promote; set promotable: false"},
	} {
		_, err := resourceAgent(t, debiansAgents, c.agent, c.parameters).validate()
		assert.ErrorContains(t, err, c.want)
	}
}

// The agent wants two secrets, repeats one, and starts a daemon that goes on writing to the agent's own output.
const awkwardAgent = `#!/bin/sh
case $1 in
meta-data) echo '<resource-agent><parameters><parameter name="dir"/><parameter name="password"/>
	<parameter name="token"/></parameters>
	<actions><action name="start"/><action name="stop"/><action name="monitor"/></actions></resource-agent>' ;;
validate-all) [ "$OCF_RESKEY_password $OCF_RESKEY_token" = "one-MARKER two-MARKER" ] && exit
	echo "noise" >&2; echo "ocf-exit-reason:$OCF_RESKEY_password is wrong" >&2; exit 6 ;;
start) cd "$OCF_RESKEY_dir"; touch run
	(while [ -e run ]; do echo busy; echo >>ticks; sleep 0.02; done; rm ticks) & ;;
monitor) [ -e "$OCF_RESKEY_dir/run" ] || exit 7 ;;
stop) sleep 600 ;;
esac
`

func TestLabOCFWithAnAwkwardAgent(t *testing.T) {
	root := labenv.Dir(t)
	require.NoError(t, os.MkdirAll(root+"/resource.d/ours", 0o700))
	require.NoError(t, os.WriteFile(root+"/resource.d/ours/awkward", []byte(awkwardAgent), 0o700))
	c := resourceAgent(t, root, "ours:awkward", fields{"dir": root})
	c.method, c.auth = "secret", fields{"parameter": "password, token"}
	c.secrets = fields{"password": "wrong-MARKER", "token": "two-MARKER"}
	_, err := c.validate()
	assert.EqualError(t, err, "awkward validate-all exited with 6 (not configured): *** is wrong")
	c.secrets["password"] = "one-MARKER"
	_, err = c.validate()
	require.NoError(t, err)

	c.do(ocfRole, driver.Promote)
	t.Cleanup(func() {
		require.NoError(t, os.Remove(root+"/run"))
		harness.Eventually(t, "the daemon ends", func() bool { return contentSize(root+"/ticks") == 0 })
	})
	ticks := contentSize(root + "/ticks")
	harness.Eventually(t, "the daemon outlives its output", func() bool { return contentSize(root+"/ticks") > ticks+10 })

	hasty := ocfStop
	hasty.TimeoutSeconds = 3 // it must get as far as the stop
	_, err = c.try(hasty, driver.Fence)
	assert.ErrorIs(t, err, driver.ErrUnanswered)
	assert.Equal(t, "unfenced", c.sees(ocfStop))
}

func contentSize(path string) int {
	content, _ := os.ReadFile(path)
	return len(content)
}
