package monitor

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/datadir"
	"holdfast/backend/base/trust"
	"holdfast/backend/wire"
)

func (m *Monitor) checkEngine(ctx context.Context, f *findings) error {
	own, err := m.ownControlPlane(ctx)
	if err != nil {
		return err
	}
	engine, err := m.ControlPlane.Container.Engine(ctx)
	if err != nil {
		return err
	}
	switch {
	case !engine.Available && own == nil:
		f.pass("No Docker engine answers, and this node has no ControlPlane that would need one.")
	case !engine.Available:
		cause, remedy, _ := strings.Cut(engine.Problem, "; ")
		f.add(Failed, sentence(remedy), "The ControlPlane cannot run: %s.", cause)
	case own != nil && own.LastError != "":
		f.add(Failed, "Run `holdfast controlplane get`, which shows the end of its log.", "The ControlPlane is %s: %s.",
			own.State, own.LastError)
	case own != nil && own.State == wire.RuntimeRunning:
		f.pass("Docker %s answers, and runs the ControlPlane.", engine.Version)
	default:
		f.pass("Docker %s answers.", engine.Version)
	}
	return nil
}

func sentence(text string) string {
	if text == "" {
		return "Read the engine's log."
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

func (m *Monitor) checkDisk(ctx context.Context, f *findings) error {
	space, errSpace := CheckSpace(m.Dir)
	if errSpace == nil {
		*f = append(*f, space)
	}
	damage, err := m.Store.Inspect(ctx)
	if damage != "" {
		f.add(Failed, "Stop the node, delete state.db from its data folder, and start it: it rebuilds the file. "+
			"Then check the disk.", "state.db is damaged: %s.", damage)
	} else if err == nil {
		f.pass("state.db is sound.")
	}
	return cmp.Or(errSpace, err)
}

// CheckSpace needs no running node.
func CheckSpace(dir datadir.Dir) (wire.CheckupFinding, error) {
	free, size, err := dir.Space()
	return judgeSpace(dir, free, size), err
}

func judgeSpace(dir datadir.Dir, free, size uint64) wire.CheckupFinding {
	found := wire.CheckupFinding{
		Check:  "disk",
		Result: Passed,
		Detail: fmt.Sprintf("%s has %.1f of %.1f GB free.", dir, float64(free)/1e9, float64(size)/1e9),
	}
	switch {
	case free < 256e6:
		found.Result = Failed
	case free < 1e9 || free < size/20:
		found.Result = Warned
	default:
		return found
	}
	found.Remedy = "Make room: a node stops when its disk is full."
	return found
}

// mostSkew matters to sign-ins, tokens and the order of records. No wait of a plan's rests on the time of day.
const mostSkew = 2 * time.Second

func (m *Monitor) checkClock(ctx context.Context, f *findings) error {
	const remedy = "Run an NTP client, such as chrony, on every node."
	peers := 0
	for _, voter := range m.Cluster.Voters(ctx) {
		if voter.Name == m.Cluster.Name() || !voter.Reached {
			continue
		}
		ahead, within, err := m.Cluster.ClockAhead(ctx, voter.Name)
		if err == nil && ahead.Abs()-within > mostSkew {
			f.add(Failed, remedy, "The clocks of this node and of %s are %s apart.", voter.Name, ahead.Abs().Round(time.Second))
		} else if err == nil {
			peers++
		}
	}
	adrift := clockIsAdrift()
	switch {
	case adrift:
		f.add(Warned, remedy, "The kernel says that nothing keeps this machine's clock right.")
	case len(*f) == 0:
		f.pass("It is kept right, and is within %s of %d peers'.", mostSkew, peers)
	}
	return nil
}

func (m *Monitor) checkCertificates(ctx context.Context, f *findings) error {
	all := m.certificates(ctx)
	for _, use := range slices.Sorted(maps.Keys(all)) {
		f.judgeCertificate(use, all[use], time.Now())
	}
	if len(all) == 0 {
		f.pass("This node serves none that you must renew.")
	}
	return nil
}

var renewals = map[string]struct{ whose, remedy string }{
	"node": {"The node's", "Replace the files of --tls-cert and --tls-key; the node needs no restart."},
	"controlplane": {
		"The Controller's", "Give spec.tls a new one, then apply the manifest or run `holdfast controlplane restart`.",
	},
}

func (f *findings) judgeCertificate(use string, certificate *x509.Certificate, now time.Time) {
	renewal := renewals[use]
	until := certificate.NotAfter.Format(time.RFC3339)
	left := certificate.NotAfter.Sub(now)
	switch {
	case now.Before(certificate.NotBefore):
		f.add(Failed, "Check this machine's clock.", "%s is not valid before %s.", renewal.whose,
			certificate.NotBefore.Format(time.RFC3339))
	case left < 0:
		f.add(Failed, renewal.remedy, "%s expired at %s.", renewal.whose, until)
	case left < trust.RenewalNotice(certificate):
		f.add(Warned, renewal.remedy, "%s expires at %s.", renewal.whose, until)
	default:
		f.pass("%s lasts until %s.", renewal.whose, until)
	}
}
