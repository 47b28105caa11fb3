package ocf

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"holdfast/backend/failover/driver/internal/program"
)

// The exit codes of the OCF Resource Agent API, version 1.1.
const (
	success          = 0
	badArguments     = 2
	unimplemented    = 3
	noPermission     = 4
	notInstalled     = 5
	notConfigured    = 6
	notRunning       = 7
	promoted         = 8
	failedPromoted   = 9
	degraded         = 190
	degradedPromoted = 191
)

var meanings = map[int]string{
	success: "running", badArguments: "bad arguments", unimplemented: "not implemented",
	noPermission: "no permission", notInstalled: "not installed", notConfigured: "not configured",
	notRunning: "not running", promoted: "promoted", failedPromoted: "promoted, and failed",
	degraded: "degraded", degradedPromoted: "promoted, and degraded",
}

// agent is a resource agent with the parameters of one service.
type agent struct {
	root, provider, name string
	instance             string
	// promotable is "true" or "false", or empty to go by the agent's actions.
	promotable string
	parameters map[string]string
}

func (a agent) path() string { return filepath.Join(a.root, "resource.d", a.provider, a.name) }

// outcome is how an action ended. As an error, it gives the agent's complaint.
type outcome struct {
	agent, action  string
	code           int
	stdout, stderr string
}

func (o outcome) meaning() string { return cmp.Or(meanings[o.code], "failed") }

var exitReason = regexp.MustCompile(`(?m)^ocf-exit-reason:(.+)`)

func (o outcome) Error() string {
	said := fmt.Sprintf("%s %s exited with %d (%s)", o.agent, o.action, o.code, o.meaning())
	complaint := strings.TrimSpace(o.stderr)
	if reasons := exitReason.FindAllStringSubmatch(o.stderr, -1); len(reasons) > 0 {
		complaint = reasons[len(reasons)-1][1]
	}
	if complaint == "" {
		return said
	}
	return said + ": " + complaint
}

// run runs an action. Meta holds more of the variables that Pacemaker would set, without their prefix.
func (a agent) run(ctx context.Context, action string, meta ...string) (outcome, error) {
	environment := []string{
		"OCF_ROOT=" + a.root, "OCF_RA_VERSION_MAJOR=1", "OCF_RA_VERSION_MINOR=1",
		"OCF_RESOURCE_INSTANCE=" + a.instance, "OCF_RESOURCE_PROVIDER=" + a.provider, "OCF_RESOURCE_TYPE=" + a.name,
		"OCF_EXIT_REASON_PREFIX=ocf-exit-reason:",
	}
	for name, value := range a.parameters {
		environment = append(environment, "OCF_RESKEY_"+name+"="+value)
	}
	meta = append([]string{"name=" + action, "interval=0"}, meta...)
	if deadline, has := ctx.Deadline(); has { // agents work out from this when to give up being gentle
		meta = append(meta, "timeout="+strconv.FormatInt(time.Until(deadline).Milliseconds(), 10))
	}
	if a.promotable == "true" {
		meta = append(meta, "promotable=true", "clone_node_max=1", "promoted_max=1", "master_max=1", "master_node_max=1")
	}
	for _, variable := range meta {
		environment = append(environment, "OCF_RESKEY_CRM_meta_"+variable)
	}
	ended, err := program.Run(ctx, program.Command{Path: a.path(), Args: []string{action}, Environment: environment})
	return outcome{a.name, action, ended.Code, ended.Stdout, ended.Stderr}, err
}
