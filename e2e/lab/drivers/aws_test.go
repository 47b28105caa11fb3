//go:build lab

package drivers

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/aws"
	"holdfast/e2e/harness"
	"holdfast/e2e/lab/labenv"
)

const motoURL = "http://127.0.0.1:5000"

// moto imitates AWS. It checks signatures and policies only while it is strict.
type moto struct {
	t        *testing.T
	isStrict bool
}

func startMoto(t *testing.T) *moto {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server := exec.Command(labenv.Need(t, "moto_server", "moto from conda-forge"), "-H", "127.0.0.1", "-p", "5000")
	server.Env = append(server.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	t.Cleanup(harness.Background(t, server).Kill)
	harness.Eventually(t, "moto answers", func() bool {
		answer, err := http.Get(motoURL + "/moto-api/")
		return err == nil && answer.Body.Close() == nil
	})
	return &moto{t: t}
}

func (m *moto) setStrict(strict bool) {
	count := "inf"
	if strict {
		count = "0"
	}
	answer, err := http.Post(motoURL+"/moto-api/reset-auth", "text/plain", strings.NewReader(count))
	require.NoError(m.t, err)
	require.NoError(m.t, answer.Body.Close())
	m.isStrict = strict
}

// send is the test's own way in, which needs no signature.
func (m *moto) send(service, method, path, body string) string {
	if m.isStrict {
		m.setStrict(false)
		defer m.setStrict(true)
	}
	request, err := http.NewRequest(method, motoURL+path, strings.NewReader(body))
	require.NoError(m.t, err)
	request.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/eu-west-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	if path == "/" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	answer, err := http.DefaultClient.Do(request)
	require.NoError(m.t, err)
	defer answer.Body.Close()
	content, _ := io.ReadAll(answer.Body)
	require.Less(m.t, answer.StatusCode, 300, string(content))
	return string(content)
}

func (m *moto) ask(service, query string) string {
	return m.send(service, "POST", "/", "Action="+query)
}

// inTag returns the text of the first element of a name, or "".
func inTag(name, document string) string {
	return append(regexp.MustCompile("<"+name+">([^<]*)<").FindStringSubmatch(document), "", "")[1]
}

func allowing(actions string) string {
	return url.QueryEscape(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Resource": "*", "Action": ` +
		actions + `}]}`)
}

// user returns the key of a new user.
func (m *moto) user(name, actions string) fields {
	m.ask("iam", "CreateUser&UserName="+name)
	m.ask("iam", "PutUserPolicy&PolicyName=own&UserName="+name+"&PolicyDocument="+allowing(actions))
	key := m.ask("iam", "CreateAccessKey&UserName="+name)
	return fields{"access_key_id": inTag("AccessKeyId", key), "secret_access_key": inTag("SecretAccessKey", key)}
}

func (m *moto) instance() string {
	return inTag("instanceId", m.ask("ec2", "RunInstances&ImageId=ami-12345678&MinCount=1&MaxCount=1"))
}

// policyInTheManual is the list of actions that the manual asks for.
func policyInTheManual(t *testing.T) string {
	found := regexp.MustCompile("`((?:ec2|route53):\\w+)`").FindAllStringSubmatch(
		read(t, harness.Root("docs", "controller-types.md")), -1)
	var actions []string
	for _, match := range found {
		actions = append(actions, match[1])
	}
	return `["` + strings.Join(actions, `", "`) + `"]`
}

func TestLabAWS(t *testing.T) {
	link(t)
	m := startMoto(t)
	c := controller{
		t: t, Type: aws.Type, connection: fields{"region": "eu-west-1", "endpoint": motoURL},
		secrets: m.user("holdfast", policyInTheManual(t)),
	}
	east, west := m.instance(), m.instance()
	m.setStrict(true)
	power := bind("power", driver.RoleFence, east, "")
	c.conforms(suite{
		steps: fenceAndUnfence(power),
		truth: func() string { return inTag("code", m.ask("ec2", "DescribeInstances&InstanceId.1="+east)) },
		wrong: fields{"endpoint": "http://127.0.0.1:1"}, silent: fields{"endpoint": "http://" + blackHole},
		wrongSecrets: fields{"access_key_id": c.secrets["access_key_id"], "secret_access_key": "wrong-MARKER"},
	})
	checkRoles(c, m, power)
	checkElasticIP(c, m, east, west)
	m.setStrict(false)
	checkRoute53(c, m)
	checkStates(c, m, power)
}

func checkElasticIP(c controller, m *moto, east, west string) {
	t := c.t
	address := inTag("publicIp", m.ask("ec2", "AllocateAddress&Domain=vpc"))
	bindTo := func(a, b string) driver.Call {
		call := bind("elastic-ip", driver.RoleService, address, fmt.Sprintf(`{"targets": {"a": %q, "b": %q}}`, a, b))
		call.Sites = []string{"a", "b"}
		return call
	}
	front := bindTo(east, inTag("networkInterfaceId", m.ask("ec2", "DescribeInstances&InstanceId.1="+west)))
	holder := func() string { return inTag("instanceId", m.ask("ec2", "DescribeAddresses")) }
	c.conforms(suite{truth: holder, steps: []step{
		{front, driver.Observe, "pointed"}, {at("b", front), driver.Point, "pointed b"}, {front, driver.Point, "pointed a"},
	}})
	assert.Equal(t, east, holder())
	assert.ElementsMatch(t, []string{east, west, address}, c.resources())
	assert.Empty(t, c.do(front, driver.Observe).Unservable)
	assert.Contains(t, c.do(bindTo(east, "i-0123456789abcdef0"), driver.Observe).Unservable["b"], "NotFound")
}

func checkRoute53(c controller, m *moto) {
	t := c.t
	zone := inTag("Id", m.send("route53", "POST", "/2013-04-01/hostedzone",
		`<CreateHostedZoneRequest xmlns="https://route53.amazonaws.com/doc/2013-04-01/"><Name>example.test</Name>`+
			`<CallerReference>1</CallerReference></CreateHostedZoneRequest>`))
	zone = strings.TrimPrefix(zone, "/hostedzone/")
	record := bind("record", driver.RoleService, "DB.example.test",
		`{"zone_id": "`+zone+`", "ttl": 7, "addresses": {"a": "192.0.2.1", "b": ["192.0.2.2", "2001:db8::2"]}}`)
	listed := func() string {
		sets := m.send("route53", "GET", "/2013-04-01/hostedzone/"+zone+"/rrset", "")
		return fmt.Sprint(regexp.MustCompile(`192\.0\.2\.\d|2001:db8::2|plan=db epoch=\d`).FindAllString(sets, -1))
	}
	c.conforms(suite{truth: listed, steps: []step{
		{record, driver.Observe, "pointed"},
		{at("b", record), driver.Point, "pointed b"},
		{record, driver.Point, "pointed a"},
	}})
	assert.Equal(t, "[192.0.2.1 plan=db epoch=1]", listed())
	newer := at("b", record)
	newer.Epoch = 2
	c.do(newer, driver.Point)
	_, err := c.try(record, driver.Point)
	assert.ErrorContains(t, err, "newer epoch 2")
	assert.Equal(t, "pointed b", c.sees(record))
}

// checkRoles serves the instance role from a stand-in for the metadata service.
func checkRoles(c controller, m *moto, power driver.Call) {
	t := c.t
	arn := inTag("Arn", m.ask("iam", "CreateRole&RoleName=fencer&AssumeRolePolicyDocument="+url.QueryEscape(
		`{"Version": "2012-10-17",
		"Statement": [{"Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "sts:AssumeRole"}]}`)))
	m.ask("iam", "PutRolePolicy&PolicyName=own&RoleName=fencer&PolicyDocument="+allowing(`"ec2:*"`))
	c.secrets = m.user("visitor", `"sts:AssumeRole"`)
	found, err := c.validate()
	require.NoError(t, err)
	assert.Contains(t, found.Unfit["power"], "not authorized")
	c.auth = fields{"role_arn": arn}
	assert.Equal(t, "unfenced", c.sees(power))

	granted := m.ask("sts", "AssumeRole&RoleSessionName=instance&RoleArn="+url.QueryEscape(arn))
	var fetches atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		fmt.Fprint(w, "ticket")
	})
	const roles = "GET /latest/meta-data/iam/security-credentials/"
	routes.HandleFunc(roles+"{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "fencer")
	})
	routes.HandleFunc(roles+"fencer", func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": %q, "Token": %q, "Expiration": %q}`,
			inTag("AccessKeyId", granted), inTag("SecretAccessKey", granted), inTag("SessionToken", granted),
			time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	metadata := httptest.NewServer(routes)
	defer metadata.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	c.method, c.auth, c.secrets = "instance-role", nil, nil
	_, err = c.validate()
	assert.ErrorIs(t, err, driver.ErrDenied, "the lookup is switched off")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	defer t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	assert.Equal(t, "unfenced", c.sees(power))
	assert.EqualValues(t, 1, fetches.Load(), "credentials are kept until they run out")
}

type exchange func(request string) (status int, answer string)

// rewriting serves moto with each request's body and each answer changed, for what moto never says by itself.
func rewriting(c controller, change func(request string, forward exchange) (int, string)) controller {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:5000"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, answer := change(string(body), func(request string) (int, string) {
			recorder := httptest.NewRecorder()
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(request)), int64(len(request))
			proxy.ServeHTTP(recorder, r)
			return recorder.Code, recorder.Body.String()
		})
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	}))
	c.t.Cleanup(server.Close)
	return c.with(fields{"endpoint": server.URL})
}

func checkStates(c controller, m *moto, power driver.Call) {
	t := c.t
	for state, want := range (fields{"stopping": "unfenced", "pending": "unfenced", "shutting-down": "unknown"}) {
		shown := rewriting(c, func(request string, forward exchange) (int, string) {
			status, answer := forward(request)
			return status, strings.ReplaceAll(answer, ">running<", ">"+state+"<")
		})
		assert.Equal(t, want, shown.sees(power), state)
	}
	imitation := rewriting(c, func(request string, forward exchange) (int, string) {
		return forward(strings.ReplaceAll(request, "DryRun=true", ""))
	})
	imitation.do(power, driver.Observe)
	assert.Equal(t, "unfenced", c.sees(power), "an endpoint that ignores DryRun is not asked to stop anything")

	var throttled atomic.Bool
	forbidding := rewriting(c, func(request string, forward exchange) (int, string) {
		const refusal = "<Response><Errors><Error><Code>%s</Code><Message>No.</Message></Error></Errors></Response>"
		switch {
		case !throttled.Swap(true):
			return http.StatusServiceUnavailable, fmt.Sprintf(refusal, "RequestLimitExceeded")
		case strings.Contains(request, "StopInstances"):
			return http.StatusForbidden, fmt.Sprintf(refusal, "UnauthorizedOperation")
		}
		return forward(request)
	})
	assert.Contains(t, forbidding.do(power, driver.Observe).Obstacle, "must allow ec2:StopInstances")

	m.ask("ec2", "ModifyInstanceAttribute&DisableApiStop.Value=true&InstanceId="+power.Resource)
	assert.Contains(t, c.do(power, driver.Observe).Obstacle, "stop protection")
	m.ask("ec2", "TerminateInstances&InstanceId.1="+power.Resource)
	assert.Equal(t, "unknown", c.sees(power), "only stopped counts")
}
