package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"holdfast/backend/base/secret"
)

// ErrDiverged is why a node stops whose state is not the cluster's. Its next start rebuilds the state.
var ErrDiverged = errors.New("this node's state differs from the cluster's")

// divergence is what such a node notes for its next start. Its JSON names are a stored format.
type divergence struct {
	Cause string `json:"cause"`
	// Sources are the nodes to take the state from, best first.
	Sources []string `json:"sources"`
	// Forked says that the log holds other entries than the cluster's, perhaps under the same terms.
	Forked bool `json:"forked,omitempty"`
	// Kept names the folder for the node's data, below divergedFolder.
	Kept string `json:"kept,omitempty"`
	// Rebuilt says that only the alert is left to do.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

const (
	divergenceSetting = "divergence"
	divergedFolder    = "diverged"
	divergedKept      = 3
)

func (c *Cluster) noteDivergence(ctx context.Context, found divergence) error {
	text, _ := json.Marshal(found) // of plain fields
	return c.store.SetSetting(ctx, divergenceSetting, string(text))
}

// recallDivergence returns nil if there is none.
func (c *Cluster) recallDivergence(ctx context.Context) (found *divergence, err error) {
	text, err := c.store.Setting(ctx, divergenceSetting)
	if text != "" {
		err = json.Unmarshal([]byte(text), &found)
	}
	return found, err
}

// condemn takes this node out of service at once.
func (c *Cluster) condemn(found divergence) {
	if c.store.Err() != nil {
		return
	}
	found.Kept = time.Now().UTC().Format("20060102T150405.000Z")
	err := c.noteDivergence(c.life, found)
	if err == nil {
		err = ErrDiverged
	}
	_ = c.store.Fail(fmt.Errorf("%w: %s", err, found.Cause)) // it returns the first failure, not a new one
	<-c.started
	c.stopRaft()
}

// DeleteRange is how Raft drops the entries that a new leader lacks. None of those was committed, unless voters have
// forgotten what they promised. So if this node has applied one, its history is not the cluster's.
func (l logFile) DeleteRange(first, last uint64) error {
	c := l.c
	newest, err := c.newestSnapshot()
	if err != nil {
		return err
	}
	// Under a snapshot that the leader sent, the log may hold entries that were never applied.
	if first <= newest.Index || first > c.store.Applied() {
		return l.BoltStore.DeleteRange(first, last)
	}
	<-c.started
	leader := c.Leader()
	c.condemn(divergence{
		Cause: fmt.Sprintf("it had applied entries %d to %d, which the leader, %s, does not have",
			first, c.store.Applied(), leader),
		Sources: append([]string{leader}, slices.Sorted(maps.Keys(c.membership.Peers))...),
	})
	return ErrDiverged
}

// hasMatchedLeader reports whether the log has taken an entry of the present term. Until it has,
// DeleteRange may yet find that the state is wrong.
func (c *Cluster) hasMatchedLeader() bool {
	term := c.raft.CurrentTerm()
	if c.loggedTerm.Load() >= term {
		return true
	}
	newest, err := c.newestSnapshot()
	return err == nil && newest.Term >= term
}

// rebuildDiverged puts a peer's state in the place of this node's. It may be repeated after a crash at any step.
// The node keeps its term and its vote, and every entry that it may have promised to keep.
func (c *Cluster) rebuildDiverged(ctx context.Context, found divergence, transport raft.Transport) error {
	kept := filepath.Join(c.config.Dir, divergedFolder, found.Kept)
	c.logger.Error("this node's state differs from the cluster's; rebuilding it", "cause", found.Cause, "kept", kept)
	if err := c.keepAside(ctx, kept); err != nil {
		return fmt.Errorf("keep this node's data in %s: %w", kept, err)
	}
	fetched, err := c.awaitFreshSnapshot(ctx, found.Sources)
	if err != nil {
		return err
	}
	if err := c.replaceSnapshots(fetched, transport); err != nil {
		return err
	}
	through, err := c.logs.LastIndex()
	if err != nil {
		return err
	}
	var entry raft.Log
	if !found.Forked && c.logs.GetLog(fetched.Meta.Index, &entry) == nil && entry.Term == fetched.Meta.Term {
		through = fetched.Meta.Index - 1
	}
	if err := c.trimThrough(through); err != nil {
		return err
	}
	if err := c.store.Replace(ctx, bytes.NewReader(fetched.Content)); err != nil {
		return err
	}
	found.Rebuilt = true
	return c.noteDivergence(ctx, found)
}

// keepAside copies the node's data, which may hold acknowledged writes that the cluster has lost.
func (c *Cluster) keepAside(ctx context.Context, kept string) error {
	if _, err := os.Stat(kept); err == nil {
		return nil
	}
	partial := kept + ".partial"
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return err
	}
	err := c.store.Export(ctx, func(name string, content *os.File) error {
		return secret.WriteFileWith(filepath.Join(partial, name), func(w io.Writer) error {
			_, err := io.Copy(w, content)
			return err
		})
	})
	if err != nil {
		return err
	}
	if err := os.Rename(partial, kept); err != nil {
		return err
	}
	all, err := c.DivergedCopies()
	for _, old := range all[:max(0, len(all)-divergedKept)] {
		err = errors.Join(err, os.RemoveAll(old))
	}
	return err
}

// DivergedCopies lists the folders in which this node has kept its data before a rebuild, oldest first.
func (c *Cluster) DivergedCopies() (paths []string, err error) {
	folder := filepath.Join(c.config.Dir, divergedFolder)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	return paths, err
}

func (c *Cluster) awaitFreshSnapshot(ctx context.Context, sources []string) (fetched peerSnapshot, err error) {
	removed := false
	fetch := func(peer string) error {
		ctx, cancel := context.WithTimeout(ctx, loanPatience)
		defer cancel()
		said, err := Ask[ping](ctx, c, peer, "ping", ping{Address: c.config.Advertise})
		removed = said.Removed
		if err == nil && !removed {
			fetched, err = Ask[peerSnapshot](ctx, c, peer, "snapshot", said.Applied)
		}
		return err
	}
	err = c.every(ctx, c.config.Timeout, func() bool {
		for _, peer := range sources {
			if peer == c.Name() {
				continue
			}
			err := fetch(peer)
			if err == nil {
				return false
			}
			c.logger.Warn("a peer cannot give its state", "peer", peer, "error", err)
		}
		return true
	})
	if removed {
		return fetched, c.Removal()
	}
	return fetched, err
}

// replaceSnapshots leaves none that was taken of the wrong state.
func (c *Cluster) replaceSnapshots(fetched peerSnapshot, transport raft.Transport) error {
	folder := filepath.Join(c.config.Dir, "raft", "snapshots")
	if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
		return err
	}
	return c.keepSnapshot(fetched.Meta, transport, fetched.save)
}

// reportRebuild stores the alert for a rebuild, if there has been one.
func (c *Cluster) reportRebuild(ctx context.Context) error {
	found, err := c.recallDivergence(ctx)
	if found == nil || !found.Rebuilt {
		return err
	}
	detail := fmt.Sprintf("Node %s was rebuilt from the cluster, as %s. Its data from before is in %s, "+
		"and may hold acknowledged writes that the cluster has lost.",
		c.Name(), found.Cause, filepath.Join(c.config.Dir, divergedFolder, found.Kept))
	if err := c.alert(ctx, "Node "+c.Name(), detail); err != nil {
		return err
	}
	return c.store.SetSetting(ctx, divergenceSetting, "")
}
