package store

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"holdfast/backend/base/secret"
)

// clusterKeys is the file of cluster keys, which has one to a line, oldest first. It has several during a rotation.
type clusterKeys struct {
	mu   sync.Mutex
	held [][]byte // nil until the file is read
	// current is the one that wraps the stored keys, or the oldest while none are stored.
	current []byte
}

// ClusterKeys returns all that this node holds, and the one among them that wraps the stored keys.
func (s *Store) ClusterKeys() (held [][]byte, current []byte, err error) {
	s.clusterKeys.mu.Lock()
	defer s.clusterKeys.mu.Unlock()
	err = s.readClusterKeys()
	return s.clusterKeys.held, s.clusterKeys.current, err
}

// ClusterKey returns the key that wraps all others.
func (s *Store) ClusterKey() ([]byte, error) {
	_, current, err := s.ClusterKeys()
	return current, err
}

// SetClusterKey saves the key of the cluster that this node founds or joins, and any that are to follow it.
func (s *Store) SetClusterKey(keys ...[]byte) error {
	s.clusterKeys.mu.Lock()
	defer s.clusterKeys.mu.Unlock()
	s.clusterKeys.current = keys[0]
	return s.writeClusterKeys(keys)
}

// HoldClusterKey saves a key that the cluster is about to move to.
func (s *Store) HoldClusterKey(key []byte) error {
	if len(key) != secret.KeySize {
		return errors.New("the new cluster key has the wrong length")
	}
	s.clusterKeys.mu.Lock()
	defer s.clusterKeys.mu.Unlock()
	if err := s.readClusterKeys(); err != nil {
		return err
	}
	return s.writeClusterKeys(append(slices.Clone(s.clusterKeys.held), key))
}

// useClusterKey notes which key wraps the stored ones. With alone, it also erases those that came before it.
func (s *Store) useClusterKey(key []byte, alone bool) error {
	s.clusterKeys.mu.Lock()
	defer s.clusterKeys.mu.Unlock()
	s.clusterKeys.current = key
	at := slices.IndexFunc(s.clusterKeys.held, func(held []byte) bool { return bytes.Equal(held, key) })
	if !alone || at <= 0 {
		return nil
	}
	// Or else a power cut could take the state back to where it needs an erased key.
	journal, err := os.Open(filepath.Join(s.dir, stateFile+"-wal"))
	if err == nil {
		err = errors.Join(journal.Sync(), journal.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.writeClusterKeys(s.clusterKeys.held[at:])
}

func (s *Store) readClusterKeys() error {
	if s.clusterKeys.held != nil {
		return nil
	}
	path := filepath.Join(s.dir, clusterKeyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("the stored secrets cannot be read without the cluster key; put the file back from a copy: %w", err)
	}
	var held [][]byte
	for line := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(line))
		if err != nil || len(key) != secret.KeySize {
			return fmt.Errorf("%s does not hold a key", path)
		}
		held = append(held, key)
	}
	s.clusterKeys.held = held
	s.clusterKeys.current = held[0]
	return nil
}

func (s *Store) writeClusterKeys(keys [][]byte) error {
	var text []byte
	for _, key := range keys {
		text = append(base64.StdEncoding.AppendEncode(text, key), '\n')
	}
	if err := secret.WriteFile(filepath.Join(s.dir, clusterKeyFile), text); err != nil {
		return err
	}
	s.clusterKeys.held = keys
	return nil
}
