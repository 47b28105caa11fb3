package lab

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"

	"holdfast/backend/failover/driver"
)

const stuck, dead = "stuck", "dead"

var faults = map[string]string{
	stuck: "The switch now accepts a power-off, and stays on.",
	dead:  "The site has lost its power, and its switch does not answer.",
}

// host is one site's machine: a process, with a power switch.
type host struct {
	command []string
	fault   string
	// shielded keeps the proxy from sending anything to another site.
	shielded bool

	process *exec.Cmd
	exited  chan struct{}
	url     string
}

func (h *host) isOn() bool {
	select {
	case <-h.exited:
		return false
	default:
		return h.process != nil
	}
}

func (h *host) powerOn() error {
	if h.isOn() {
		return nil
	}
	process := exec.Command(h.command[0], h.command[1:]...)
	// The pipe is never written to. It closes when this process ends, however that happens.
	if _, err := process.StdinPipe(); err != nil {
		return err
	}
	out, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	url, err := bufio.NewReader(out).ReadString('\n')
	exited := make(chan struct{})
	go func() {
		_ = process.Wait() // being killed is how it usually ends
		close(exited)
	}()
	h.process = process
	h.exited = exited
	h.url = strings.TrimSpace(url)
	return err
}

func (h *host) powerOff() {
	if h.isOn() {
		_ = h.process.Process.Kill() // it may have ended already
		<-h.exited
	}
}

func (h *host) power(action driver.Action) (driver.Answer, error) {
	var err error
	switch {
	case action == driver.Unfence:
		err = h.powerOn()
	case action == driver.Fence && h.fault != stuck:
		h.powerOff()
	}
	if h.isOn() {
		return driver.Answer{State: driver.Unfenced, Detail: fmt.Sprintf("process %d is running", h.process.Process.Pid)}, err
	}
	return driver.Answer{State: driver.Fenced, Detail: "no process is running"}, err
}

func (h *host) role(ctx context.Context, action driver.Action) (driver.Answer, error) {
	if !h.isOn() {
		return driver.Answer{State: driver.Stopped}, nil
	}
	method := map[driver.Action]string{
		driver.Observe: http.MethodGet,
		driver.Promote: http.MethodPost,
		driver.Demote:  http.MethodDelete,
		driver.Rejoin:  http.MethodDelete,
	}[action]
	request, err := http.NewRequestWithContext(ctx, method, h.url+"/role", nil)
	if err != nil {
		return driver.Answer{}, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return driver.Answer{}, err
	}
	defer response.Body.Close()
	state, err := io.ReadAll(response.Body)
	return driver.Answer{State: driver.State(state)}, err
}
