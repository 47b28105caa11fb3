package nftables

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/nftables"

	"holdfast/backend/base/secret"
)

// A ruleset that was saved while a block was on brings that block back whenever it is loaded. So the journal has an
// empty file for each block that this node has lifted or seen absent, and the keeper deletes such a table on sight.
//
// That note is made only after the table has gone, and is struck out before the table is installed again.
// So wherever the node dies, it lifts nothing late, and nothing that it was asked to set.

const (
	liftedPrefix = "lifted-"
	// mostLifted bounds the notes. The oldest goes first, and is made again if its block is still observed.
	mostLifted = 1000
)

var errComingBack = errors.New("the firewall keeps bringing back a table that this node has lifted")

func (j *journal) loadLifted(table string) error {
	file, err := os.Stat(filepath.Join(j.folder, liftedPrefix+table))
	if err == nil {
		j.lifted[table] = file.ModTime()
	}
	return err
}

// isLifted is false for a block that the journal holds, even if its note could not be struck out.
func (j *journal) isLifted(table string) bool {
	_, isNoted := j.lifted[table]
	_, isHeld := j.blocks[table]
	return isNoted && !isHeld
}

func (j *journal) putLifted(table string) {
	var errOldest error
	if len(j.lifted) >= mostLifted {
		byAge := func(a, b string) int { return j.lifted[a].Compare(j.lifted[b]) }
		errOldest = j.forgetLifted(slices.MinFunc(slices.Collect(maps.Keys(j.lifted)), byAge))
	}
	j.lifted[table] = time.Now()
	file := filepath.Join(j.folder, liftedPrefix+table)
	err := errors.Join(errOldest, os.MkdirAll(j.folder, 0o700), secret.WriteFile(file, nil))
	if err != nil {
		j.logger.Error("cannot journal that a table is lifted", "table", table, "error", err)
	}
}

func (j *journal) forgetLifted(table string) error {
	if _, isNoted := j.lifted[table]; !isNoted {
		return nil
	}
	if err := j.remove(liftedPrefix + table); err != nil {
		return fmt.Errorf("this node's journal says that the table %s is lifted, and cannot be corrected: %w", table, err)
	}
	delete(j.lifted, table)
	return nil
}

func (k *Keeper) noteLifted(b block) {
	if !k.journal.isLifted(b.name()) {
		k.journal.putLifted(b.name())
		k.wakeUp()
	}
}

// removeLifted deletes the tables that have come back.
func (k *Keeper) removeLifted(ctx context.Context, conn *nftables.Conn) error {
	if err := k.reviewLifted(ctx); err != nil || len(k.journal.lifted) == 0 {
		return err
	}
	tables, err := conn.ListTablesOfFamily(nftables.TableFamilyINet)
	if err != nil {
		return fmt.Errorf("cannot read the firewall: %w", err)
	}
	for _, table := range tables {
		if !k.journal.isLifted(table.Name) {
			continue
		}
		conn.DelTable(table)
		if err := conn.Flush(); err != nil {
			return err
		}
		k.config.Logger.Warn("the firewall had brought back a table that was lifted, and this node has deleted it",
			"table", table.Name)
	}
	return nil
}

// reviewLifted strikes out, once after the node's start, the notes of blocks that a plan relies on.
// A release that keeps no journal may have run meanwhile, and set them.
func (k *Keeper) reviewLifted(ctx context.Context) error {
	if k.liftedReviewed || len(k.journal.lifted) == 0 {
		k.liftedReviewed = true
		return nil
	}
	bindings, err := k.config.Bindings(ctx)
	for _, binding := range bindings {
		if binding.ReliedOn {
			err = errors.Join(err, k.journal.forgetLifted(blockOf(binding.Call, nil).name()))
		}
	}
	k.liftedReviewed = err == nil
	return err
}
