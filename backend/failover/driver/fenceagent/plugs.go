package fenceagent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/backend/failover/driver"
)

// Many agents call a plug "off" whenever the device does not say "on". Over SNMP v2c that includes an outlet which
// does not exist. So "off" counts only for a plug that is known to exist: the agent lists it, or has switched it off.
// A failover switches its plug off, and so does not wait for a list.

const (
	// listTimeout is longer than a call's, so that a slow list still serves the next call.
	listTimeout = time.Minute
	// listLife is how long a list vouches for a plug that stays off.
	listLife = 5 * time.Minute
)

// Resources lists the device's plugs.
func (a agent) Resources(ctx context.Context) (found []driver.Discovered, _ error) {
	about, err := a.metadata(ctx)
	if errors.Is(err, errNoMetadata) || err == nil && !about.can("list") {
		return nil, driver.ErrNoDiscovery
	}
	if err != nil {
		return nil, err
	}
	result, err := a.run(ctx, "list", "")
	if err != nil {
		return nil, err
	}
	if result.code != 0 {
		return nil, result
	}
	separator := cmp.Or(a.parameters["separator"], ",")
	for line := range strings.Lines(result.stdout) {
		if id, name, isPlug := strings.Cut(strings.TrimSpace(line), separator); isPlug {
			found = append(found, driver.Discovered{ID: id, Name: name})
		}
	}
	// Some agents have the action, and answer it with "N/A" or a notice.
	if len(found) == 0 && strings.TrimSpace(result.stdout) != "" {
		return nil, driver.ErrNoDiscovery
	}
	return found, nil
}

// lookUp returns nil if the agent lists the plug, or cannot list.
func (a agent) lookUp(ctx context.Context, plug string) error {
	listed, err := a.Resources(ctx)
	if errors.Is(err, driver.ErrNoDiscovery) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("plug %s reads as off, but the list that would show that it exists failed: %s", plug, err.Error())
	}
	for one := range strings.SplitSeq(plug, cmp.Or(a.parameters["plug_separator"], ",")) {
		if !slices.ContainsFunc(listed, func(entry driver.Discovered) bool { return a.names(one, entry) }) {
			return fmt.Errorf("%s lists no plug %s, so its \"off\" means nothing; "+
				"`holdfast controller resources` lists the plugs", a.name, one)
		}
	}
	return nil
}

// names reports whether the agent would take a plug for an entry of its list.
func (a agent) names(plug string, entry driver.Discovered) bool {
	if number.MatchString(plug) {
		// A number is never a name. On a device with several switches, it is a plug of the chosen one.
		plug = driver.NormalName(plug)
		return driver.NormalName(entry.ID) == plug || entry.ID == cmp.Or(a.parameters["switch"], "1")+":"+plug
	}
	if uuid.MatchString(strings.ToLower(plug)) {
		return strings.EqualFold(entry.ID, plug) || strings.EqualFold(entry.Name, plug)
	}
	return entry.ID == plug || entry.Name == plug
}

// plugMemory is what this node knows of one plug since it last saw it on.
type plugMemory struct {
	mu          sync.Mutex
	switchedOff bool
	listedAt    time.Time
	// running is the look-up that is under way, or nil.
	running *lookUp
}

type lookUp struct {
	done chan struct{}
	err  error
}

// plugMemories is keyed by a digest, as the parameters hold secrets.
var plugMemories sync.Map

func (a agent) memoryOf(plug string) *plugMemory {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", a.program, a.parameters, plug))
	memory, _ := plugMemories.LoadOrStore(key, &plugMemory{})
	return memory.(*plugMemory)
}

func (m *plugMemory) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.switchedOff, m.listedAt = false, time.Time{}
}

func (m *plugMemory) noteSwitchedOff() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.switchedOff = true
}

// checkPlug returns nil if a plug that reads as off can be believed.
func (a agent) checkPlug(ctx context.Context, plug string) error {
	if plug == "" {
		return nil
	}
	running := a.memoryOf(plug).startLookUp(func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
		defer cancel()
		return a.lookUp(ctx, plug)
	})
	if running == nil {
		return nil
	}
	select {
	case <-running.done:
		return running.err
	case <-ctx.Done():
		return fmt.Errorf("plug %s reads as off, but %s has not listed it yet", plug, a.name)
	}
}

// startLookUp returns the look-up to wait for, or nil if the plug is known to exist.
func (m *plugMemory) startLookUp(look func() error) *lookUp {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.switchedOff || time.Since(m.listedAt) < listLife {
		return nil
	}
	if m.running != nil {
		return m.running
	}
	started := &lookUp{done: make(chan struct{})}
	m.running = started
	go func() {
		defer close(started.done)
		started.err = look()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.running = nil
		if started.err == nil {
			m.listedAt = time.Now()
		}
	}()
	return started
}
