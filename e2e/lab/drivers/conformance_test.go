//go:build lab

// Package drivers runs one suite against every type of controller, each with its real peer.
// The whole process is in a namespace of its own.
package drivers

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/secret"
	"holdfast/backend/failover/driver"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

func TestMain(m *testing.M) {
	labenv.Inside()
	harness.Main(m)
}

// The test's own address, a neighbour's, and one that swallows every packet.
const (
	ownAddress  = "10.9.0.1"
	peerAddress = "10.9.0.2"
	blackHole   = "10.9.0.99"
)

// link joins the test to a neighbour, and returns both.
func link(t *testing.T) (own, peer *labenv.Namespace) {
	network, own := labenv.NewNetwork(t), labenv.Own(t)
	network.Plug(t, own, "eth0", ownAddress+"/24")
	t.Cleanup(func() { own.IP(t, "link delete eth0") })
	own.IP(t, "neighbour replace "+blackHole+" lladdr 02:00:00:00:00:99 dev eth0")
	return own, network.Join(t, peerAddress+"/24")
}

type fields = map[string]string

// controller is a type, with settings that work.
type controller struct {
	t *testing.T
	driver.Type
	connection, auth, secrets fields
	method                    string
	host                      driver.Host
}

func (c controller) with(connection fields) controller {
	c.connection = maps.Clone(c.connection)
	maps.Copy(c.connection, connection)
	return c
}

func (c controller) open() driver.Driver {
	settings := driver.Settings{
		Connection: c.connection, AuthMethod: c.method, Auth: c.auth, Secrets: map[string]secret.Value{}, Host: c.host,
	}
	for name, value := range c.secrets {
		settings.Secrets[name] = secret.New(value)
	}
	opened, err := c.Connect(settings)
	require.NoError(c.t, err)
	return opened
}

// within also checks that work ends at all, and that nothing it returns holds a secret.
func within[T any](
	c controller, limit time.Duration, work func(context.Context, driver.Driver) (T, error),
) (result T, err error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), limit) // a cleanup may call this
	defer cancel()
	ended, opened := make(chan struct{}), c.open()
	go func() { result, err = work(ctx, opened); close(ended) }()
	select {
	case <-ended:
	case <-time.After(limit + 5*time.Second):
		c.t.Fatal("the call did not end at its deadline")
	}
	for _, value := range c.secrets {
		assert.NotContains(c.t, fmt.Sprint(result, err), value)
	}
	return result, err
}

func (c controller) validate() (driver.Validation, error) {
	return within(c, 10*time.Second, func(ctx context.Context, d driver.Driver) (driver.Validation, error) {
		return d.Validate(ctx)
	})
}

func (c controller) resources() (ids []string) {
	found, err := within(c, 10*time.Second, func(ctx context.Context, d driver.Driver) ([]driver.Discovered, error) {
		return d.Resources(ctx)
	})
	require.NoError(c.t, err)
	for _, resource := range found {
		ids = append(ids, resource.ID)
	}
	return ids
}

func (c controller) try(call driver.Call, action driver.Action) (driver.Answer, error) {
	c.t.Helper()
	call.Action = action
	limit := time.Duration(call.TimeoutSeconds * float64(time.Second))
	return within(c, limit, func(ctx context.Context, d driver.Driver) (driver.Answer, error) {
		return d.Call(ctx, call)
	})
}

func (c controller) do(call driver.Call, action driver.Action) driver.Answer {
	c.t.Helper()
	answer, err := c.try(call, action)
	require.NoError(c.t, err, action)
	return answer
}

// sees gives what the engine would make of an observation, such as "fenced" or "pointed a".
func (c controller) sees(call driver.Call) string {
	c.t.Helper()
	answer, err := c.try(call, driver.Observe)
	if err != nil {
		c.t.Log(err)
		return "unknown"
	} else if answer.Site != "" {
		return fmt.Sprint(answer.State, " ", answer.Site)
	}
	return string(answer.State)
}

func (c controller) awaits(call driver.Call, want string) {
	c.t.Helper()
	harness.Eventually(c.t, call.Capability+" is "+want, func() bool { return c.sees(call) == want })
}

// bind returns a call for site a, with params as JSON.
func bind(capability string, role driver.Role, resource, params string) driver.Call {
	call := driver.Call{
		Capability: capability, Role: role, Resource: resource,
		Plan: "db", Site: "a", Owner: "a", Epoch: 1, TimeoutSeconds: 20, DurationSeconds: 600,
	}
	if params != "" && json.Unmarshal([]byte(params), &call.Params) != nil {
		panic(params)
	}
	return call
}

func at(site string, call driver.Call) driver.Call {
	call.Site = site
	return call
}

// step is an action, and what must then be observed. An action that is observe does nothing.
type step struct {
	call   driver.Call
	action driver.Action
	want   string
}

func fenceAndUnfence(call driver.Call) []step {
	return []step{{call, driver.Observe, "unfenced"}, {call, driver.Fence, "fenced"}, {call, driver.Unfence, "unfenced"}}
}

// suite is what differs between types.
type suite struct {
	steps []step
	// truth describes the peer, by some other means than the driver.
	truth func() string
	// wrong are connections at which nothing listens, and silent ones that swallow packets.
	wrong, silent fields
	// wrongSecrets, if the method has any.
	wrongSecrets fields
}

func (c controller) conforms(s suite) {
	t := c.t
	for _, field := range c.Connection {
		require.NoError(t, field.Problem(c.connection[field.Name]), field.Name)
	}
	for _, step := range s.steps {
		c.do(step.call, step.action)
		c.awaits(step.call, step.want)
		before := s.truth()
		for _, finding := range driver.Inspect(t.Context(), c.open(), []driver.Call{step.call}) {
			require.NotEqual(t, driver.Failed, finding.Result, "after %s: %+v", step.action, finding)
		}
		require.Equal(t, before, s.truth(), "observing changes nothing")
		c.do(step.call, step.action)
		require.Equal(t, step.want, c.sees(step.call), "%s is idempotent", step.action)
		require.Equal(t, before, s.truth(), "%s is idempotent", step.action)
	}
	before := s.truth()
	if s.wrong != nil {
		_, err := c.with(s.wrong).validate()
		assert.ErrorIs(t, err, driver.ErrUnreachable)
		assert.NotErrorIs(t, err, driver.ErrDenied)
	}
	if stranger := c; s.wrongSecrets != nil {
		stranger.secrets = s.wrongSecrets
		_, err := stranger.validate()
		assert.ErrorIs(t, err, driver.ErrDenied)
		assert.NotErrorIs(t, err, driver.ErrUnreachable)
		assert.Equal(t, "unknown", stranger.sees(s.steps[0].call))
	}
	for i := 0; s.silent != nil && i < len(s.steps); i++ {
		step, away := s.steps[i], c.with(s.silent)
		step.call.TimeoutSeconds = 0.2
		assert.Equal(t, "unknown", away.sees(step.call))
		_, err := away.try(step.call, step.action)
		assert.Error(t, err)
	}
	if _, err := c.try(s.steps[0].call, "explode"); len(c.Offers) > 0 {
		assert.Error(t, err)
	}
	assert.Equal(t, before, s.truth())
}
