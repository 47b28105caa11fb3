// Package datadir finds a node's data folder, and keeps a second node out of it.
package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"holdfast/backend/base/fault"
)

// Dir is a data folder.
type Dir string

// Default returns the folder that HOLDFAST_DATA_DIR names, or else the usual one for this user.
func Default() Dir {
	if dir := os.Getenv("HOLDFAST_DATA_DIR"); dir != "" {
		return Dir(dir)
	}
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return Dir(filepath.Join(dir, "holdfast"))
	}
	home, err := os.UserHomeDir()
	if err == nil && os.Geteuid() != 0 {
		return Dir(filepath.Join(home, ".local", "share", "holdfast"))
	}
	return "/var/lib/holdfast"
}

// AdminTokenFile holds the node's admin token.
func (d Dir) AdminTokenFile() string { return filepath.Join(string(d), "admin.token") }

// URLFile holds the address of the running node, for clients on the same machine.
func (d Dir) URLFile() string { return filepath.Join(string(d), "node.url") }

// CertificateFile holds the certificate that the running node serves, for the same clients.
func (d Dir) CertificateFile() string { return filepath.Join(string(d), "node.crt") }

const lockFile = "node.lock"

// Lock creates the folder if need be, and holds it until unlock is called or the process ends.
func (d Dir) Lock() (unlock func() error, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder; choose another with --data-dir: %w", err)
	}
	lock := flock.New(filepath.Join(string(d), lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder: %w", err)
	}
	if !locked {
		return nil, fault.New(fault.Conflict,
			"the data folder %s is in use by another Holdfast node; stop that one, or choose another --data-dir", d)
	}
	return lock.Unlock, nil
}

// Space returns how many bytes of the folder's disk are free for this user, and how many it has.
func (d Dir) Space() (free, size uint64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(string(d), &disk)
	return disk.Bavail * uint64(disk.Bsize), disk.Blocks * uint64(disk.Bsize), err
}

// Contents names what is in the folder, apart from its lock and what a new file system has.
func (d Dir) Contents() (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if entry.Name() != lockFile && entry.Name() != "lost+found" {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
