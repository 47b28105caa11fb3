package nftables

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"holdfast/backend/base/secret"
)

// journal is what this node keeps in the firewall. It is in memory, and in one file for each block and dead-man.
// It is in no backup, because an old copy would bring back a fence that has been lifted since.
//
// A file that cannot be written does not fail a call: a full disk must not keep a site from being fenced.
type journal struct {
	folder string
	logger *slog.Logger
	// boot names this boot of the host.
	boot string

	blocks  map[string]block
	deadMen map[uint16]deadMan
	// lifted holds the names of the tables that must not be in the firewall, with when that was noted.
	lifted map[string]time.Time
	// unsaved holds the names of the blocks whose files could not be written yet, and unsavedPorts the dead-men.
	unsaved      map[string]bool
	unsavedPorts map[uint16]bool
}

// deadMan is how a guarded port should stand. Its JSON names are a stored format.
type deadMan struct {
	Port uint16 `json:"port"`
	// Disarmed says that it is open for ever. Otherwise it is open until sinceBoot reaches OpenUntil.
	Disarmed  bool          `json:"disarmed,omitempty"`
	OpenUntil time.Duration `json:"open_until,omitempty"`
	// ReadersUntil is until when it may be open for a standby's readers.
	ReadersUntil time.Duration `json:"readers_until,omitempty"`
	// Boot names the boot of the host in which that was so.
	Boot string `json:"boot"`

	// wasDisarmed says that it is closed only because the host has booted.
	wasDisarmed bool
	// timeUnknown says that this node cannot tell whether the host has booted. It neither opens the port nor closes it.
	timeUnknown bool
}

const (
	blockFiles  = "holdfast-*.json"
	deadManFile = "dead-man-%d.json"
)

// sinceBoot is a clock that outlasts this process, that nobody can set, and that runs while the host sleeps.
func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel with nftables has this clock
	return time.Duration(now.Nano())
}

func openJournal(folder string, logger *slog.Logger) *journal {
	j := &journal{
		folder: folder, logger: logger,
		blocks: map[string]block{}, deadMen: map[uint16]deadMan{}, lifted: map[string]time.Time{},
		unsaved: map[string]bool{}, unsavedPorts: map[uint16]bool{},
	}
	if boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		j.boot = strings.TrimSpace(string(boot))
	}
	files, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		logger.Error("cannot read what this node keeps in the firewall", "error", err)
	}
	for _, file := range files {
		if err := j.load(file.Name()); err != nil {
			logger.Error("cannot read what this node keeps in the firewall", "file", file.Name(), "error", err)
		}
	}
	return j
}

func (j *journal) load(name string) error {
	if isBlock, _ := filepath.Match(blockFiles, name); isBlock {
		var b block
		if err := j.read(name, &b); err != nil {
			return err
		}
		j.blocks[b.name()] = b
		return nil
	}
	if table, isLifted := strings.CutPrefix(name, liftedPrefix); isLifted {
		return j.loadLifted(table)
	}
	var port uint16
	_, _ = fmt.Sscanf(name, deadManFile, &port) // the next line checks it
	if name != fmt.Sprintf(deadManFile, port) {
		return nil
	}
	var d deadMan
	err := j.read(name, &d)
	switch {
	case j.boot == "" && d.Disarmed:
		return j.remove(name)
	case j.boot == "":
		j.deadMen[port] = deadMan{Port: port, timeUnknown: true}
	case err == nil && d.Boot == j.boot:
		j.deadMen[port] = d
	default:
		// A dead-man boots closed. That also goes for a file that a power cut has left empty.
		j.deadMen[port] = deadMan{Port: port, wasDisarmed: d.Disarmed}
	}
	return err
}

func (j *journal) read(name string, into any) error {
	content, err := os.ReadFile(filepath.Join(j.folder, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}

func (j *journal) isEmpty() bool { return len(j.blocks)+len(j.deadMen)+len(j.lifted) == 0 }

func (j *journal) putBlock(b block) {
	j.blocks[b.name()] = b
	if err := j.write(b.name()+".json", b, secret.WriteFile); err != nil {
		j.logger.Error("cannot journal a "+b.Capability, "table", b.name(), "error", err)
		j.unsaved[b.name()] = true
		return
	}
	delete(j.unsaved, b.name())
}

// saveAgain writes the files that could not be written before.
func (j *journal) saveAgain() {
	for name := range j.unsaved {
		j.putBlock(j.blocks[name])
	}
	for port := range j.unsavedPorts {
		j.putDeadMan(j.deadMen[port])
	}
}

func (j *journal) forgetBlock(b block) error {
	if err := j.remove(b.name() + ".json"); err != nil {
		return fmt.Errorf("cannot take the %s out of this node's journal, which would put it back: %w", b.Capability, err)
	}
	delete(j.blocks, b.name())
	delete(j.unsaved, b.name())
	return nil
}

// putDeadMan deletes a file that it cannot bring up to date. At the node's next start that would close an open port.
func (j *journal) putDeadMan(d deadMan) {
	j.deadMen[d.Port] = d
	if err := j.writeDeadMan(d); err != nil {
		err = errors.Join(err, j.remove(fmt.Sprintf(deadManFile, d.Port)))
		j.logger.Error("cannot journal a dead-man", "port", d.Port, "error", err)
		j.unsavedPorts[d.Port] = true
		return
	}
	delete(j.unsavedPorts, d.Port)
}

// limitDeadMan comes before a call that may shorten a dead-man's time. If the node dies just after that call,
// the file must not hold the longer time.
func (j *journal) limitDeadMan(next deadMan) error {
	now := j.deadMen[next.Port]
	if !now.Disarmed && now.OpenUntil <= next.OpenUntil {
		return nil
	}
	if err := j.writeDeadMan(next); err != nil {
		return j.remove(fmt.Sprintf(deadManFile, next.Port))
	}
	return nil
}

// writeDeadMan does not make a feed wait for the disk, as a feed means nothing after the host has booted again.
func (j *journal) writeDeadMan(d deadMan) error {
	d.Boot = j.boot
	replace := replaceQuickly
	if d.Disarmed {
		replace = secret.WriteFile
	}
	return j.write(fmt.Sprintf(deadManFile, d.Port), d, replace)
}

func (j *journal) forgetDeadMan(port uint16) error {
	delete(j.deadMen, port)
	delete(j.unsavedPorts, port)
	return j.remove(fmt.Sprintf(deadManFile, port))
}

func (j *journal) write(name string, value any, replace func(path string, content []byte) error) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(j.folder, 0o700); err != nil {
		return err
	}
	return replace(filepath.Join(j.folder, name), content)
}

func replaceQuickly(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// remove deletes a file for good, so that no power cut brings it back.
func (j *journal) remove(name string) error {
	err := os.Remove(filepath.Join(j.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	folder, err := os.Open(j.folder)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
