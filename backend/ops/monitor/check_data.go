package monitor

import (
	"context"
	"time"
)

func (m *Monitor) checkState(_ context.Context, f *findings) error {
	if dispute := m.Cluster.Dispute(); dispute != "" {
		f.add(Failed, "Bring every node back, and upgrade them all, so that a majority decides. "+
			"Or remove the node that you know to be wrong.", "%s", sentence(dispute))
	}
	copies, err := m.Cluster.DivergedCopies()
	for _, path := range copies {
		f.add(Warned, "Repeat any write that only its state.db has. Then delete the folder.",
			"This node was rebuilt, as its state differed from the cluster's. What it held is in %s.", path)
	}
	if len(*f) == 0 && err == nil {
		f.pass("No node's state is known to differ.")
	}
	return err
}

func (m *Monitor) checkKeys(ctx context.Context, f *findings) error {
	risks, err := m.Cluster.KeyRisks(ctx)
	if risks.Departed {
		f.add(Warned, "Run `holdfast cluster rotate-key`.", "A node that was removed still knows the cluster key.")
	}
	if risks.OldKeys > 0 {
		f.add(Warned, "The leader drops them once every node is up and upgraded.",
			"The keys from before the last rotation are still kept.")
	}
	if len(*f) == 0 && err == nil {
		f.pass("No old key is kept, and no removed node knows the cluster key.")
	}
	return err
}

func (m *Monitor) checkBackup(ctx context.Context, f *findings) error {
	if schedule, _ := m.Backups.Scheduled(); schedule != nil {
		m.checkScheduledBackup(f)
		return nil
	}
	const remedy = "Start each node with --backup-dir, or run `holdfast backup` daily."
	last, err := m.Backups.Last(ctx)
	switch {
	case err != nil:
		return err
	case last.IsZero():
		f.add(Warned, remedy, "This node has never been backed up.")
	case time.Since(last) > 7*24*time.Hour:
		f.add(Warned, remedy, "This node was last backed up at %s.", last.Format(time.RFC3339))
	default:
		f.pass("This node was last backed up at %s.", last.Format(time.RFC3339))
	}
	return nil
}

func (m *Monitor) checkScheduledBackup(f *findings) {
	const remedy = "Check --backup-dir and --backup-passphrase-file. The node tries again within ten minutes."
	schedule, failure := m.Backups.Scheduled()
	kept, err := m.Backups.Kept()
	switch {
	case failure != "":
		f.add(Failed, remedy, "The scheduled backup has failed: %s.", failure)
	case err != nil:
		f.add(Failed, remedy, "The backups cannot be listed: %v.", err)
	case len(kept) == 0:
		f.add(Warned, remedy, "There is no backup of this node in %s.", schedule.Folder)
	case time.Since(kept[len(kept)-1]) > schedule.Every+time.Hour:
		f.add(Warned, remedy, "This node was last backed up at %s.", kept[len(kept)-1].Format(time.RFC3339))
	default:
		f.pass("This node was last backed up, and that backup verified, at %s. %s holds %d.",
			kept[len(kept)-1].Format(time.RFC3339), schedule.Folder, len(kept))
	}
}
