package fenceagent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/failover/driver/internal/program"
)

// outcome is how an agent ended. As an error, it gives the agent's complaint.
type outcome struct {
	agent          string
	code           int
	stdout, stderr string
}

var logPrefix = regexp.MustCompile(`(?m)^[\d-]+ [\d:,]+ [A-Z]+: `)

func (o outcome) Error() string {
	complaint := strings.TrimSpace(logPrefix.ReplaceAllString(o.stderr, ""))
	return fmt.Sprintf("%s exited with %d: %s", o.agent, o.code, complaint)
}

// saysOff reads the outcome of "status". The code for off, 2, is also that of a shell's syntax error,
// of Python with no script, and of a panic in Go. So an agent that complains must also print "Status: OFF".
func (o outcome) saysOff() bool {
	return o.code == 2 && (strings.TrimSpace(o.stderr) == "" || strings.Contains(o.stdout, "Status: OFF"))
}

// sawItGoOff reads the outcome of "off". The agents' library prints this only for a plug that was on, and is off now.
// Of one that read as off from the start, it prints "Already OFF".
func (o outcome) sawItGoOff() bool { return strings.Contains(o.stdout, "Success: Powered OFF") }

// run gives the agent its parameters on standard input, where no other process can read a password.
func (a agent) run(ctx context.Context, action, plug string) (outcome, error) {
	input, err := a.input(action, plug)
	if err != nil {
		return outcome{}, err
	}
	return a.execute(ctx, input)
}

func (a agent) input(action, plug string) (string, error) {
	// An agent that reads no action reboots its target. So it comes first, should the rest be cut short.
	lines := []string{"action=" + action}
	for _, name := range slices.Sorted(maps.Keys(a.parameters)) {
		lines = append(lines, name+"="+a.parameters[name])
	}
	if plug != "" {
		lines = append(lines, "plug="+plug)
	}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		if isOneLine(value) != nil {
			return "", fmt.Errorf(
				"the value of %s has a line break, after which the agent would read another parameter", name)
		}
	}
	return strings.Join(lines, "\n") + "\n", nil
}

func (a agent) execute(ctx context.Context, input string, args ...string) (outcome, error) {
	// The input is in the pipe before the agent starts, so that a node which dies now cannot leave it with none.
	stdin, err := filledPipe(input)
	if err != nil {
		return outcome{}, err
	}
	defer stdin.Close()
	ended, err := program.Run(ctx, program.Command{
		Path: a.program, Args: args, Input: stdin, Environment: []string{"PYTHONWARNINGS=ignore"},
	})
	return outcome{a.name, ended.Code, ended.Stdout, ended.Stderr}, err
}

// pipeSize is the least that a pipe holds.
const pipeSize = 4096

func filledPipe(input string) (*os.File, error) {
	if len(input) > pipeSize {
		return nil, fmt.Errorf("the agent's parameters take more than %d bytes", pipeSize)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = writer.WriteString(input)
	return reader, errors.Join(err, writer.Close())
}
