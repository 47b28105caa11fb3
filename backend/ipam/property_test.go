package ipam

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/address"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/layout"
	"holdfast/backend/ipam/lists"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func TestNoAddressIsEverHeldTwiceOrLeaked(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f := startFleet(t)
			dice := rand.New(rand.NewPCG(seed, 0))
			for range 70 {
				// Three at once, and beside the reconciler.
				var together sync.WaitGroup
				for range 3 {
					step := f.randomStep(dice)
					together.Go(func() { assert.False(t, fault.Is(step(), fault.Internal)) })
				}
				together.Wait()
				if dice.IntN(35) == 0 {
					f.stop()
					f.start()
				}
				f.checkAddresses()
			}
			f.settle()
			assert.Positive(t, f.checkAddresses())
			for i := range 8 {
				err := f.remove(spec.KindHost, fmt.Sprint("h", i))
				assert.True(t, err == nil || fault.Is(err, fault.NotFound), "%v", err)
			}
			pins, err := store.Select[state.IPaddr](f.store.Reader(f.ctx), nil)
			require.NoError(t, err)
			for _, pin := range pins {
				require.NoError(t, f.remove(spec.KindIPaddr, pin.ID))
			}
			assert.Zero(t, f.checkAddresses())
		})
	}
}

func (f *fleet) randomStep(dice *rand.Rand) func() error {
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	apply := func(text string) func() error {
		options := catalog.Options{DryRun: dice.IntN(8) == 0, Force: dice.IntN(8) == 0}
		return func() error { _, err := f.try(options, text); return err }
	}
	number := dice.IntN(8)
	subnet := pick("a", "b", "c")
	pin := pick("p0", "p1", "p2")
	toss := dice.IntN(3)
	name := fmt.Sprint("h", number)
	address := fmt.Sprint("10.0.0.", 1+dice.IntN(24))
	switch dice.IntN(13) {
	case 0, 1:
		low := 1 + dice.IntN(16)
		ranges := fmt.Sprintf("cidr: 10.0.0.0/24, includeRanges: [10.0.0.%d-10.0.0.%d]", low, low+dice.IntN(9))
		if subnet == "c" {
			ranges = "cidr: 'fd00::/124'"
		}
		return apply(document(spec.KindSubnet, subnet+" role: any", ranges))
	case 2, 3:
		calls := []string{"0:" + subnet, pick("x", "y") + ":" + pick("a", "b", "c", "any")}[:1+dice.IntN(2)]
		layout := "l3Layout: [{subnetName: a}, {subnetName: b}, {subnetName: c}, {subnetName: any, " +
			"labelSelector: {role: any}}]"
		return apply(templateDocument(pick(byDefault, "other"), layout, 1400+dice.IntN(2), calls...))
	case 4, 5, 6:
		literal := `npTemplateOverride: "version: 2\nethernets: {eno1: {addresses: [` + address + `/24]}}"`
		return apply(
			hostDocument(name, number+8*dice.IntN(2),
				pick("", "", "netconfigUpdateMode: auto-unsafe", "l2TemplateSelector: {name: other}", literal)))
	case 7:
		return apply(
			document(spec.KindIPaddr, pin, "subnetRef: "+subnet+pick("", ", wantedAddress: "+address)+pick("", ", host: "+name)))
	case 8, 9:
		return func() error { return f.decide(name, toss) }
	case 10:
		return func() error {
			_, err := f.Addresses.Allocate(f.ctx, "", subnet, wire.AllocationRequest{Name: pin})
			return err
		}
	case 11:
		return func() error { _, err := f.play(name, toss == 0); return err }
	}
	ref := []catalog.Ref{
		{Kind: spec.KindHost, Name: name}, {Kind: spec.KindIPaddr, Name: pin}, {Kind: spec.KindSubnet, Name: subnet},
	}[toss]
	return func() error { _, err := f.catalog.Delete(f.ctx, ref, ""); return err }
}

// decide approves or rejects a host's candidate, or rolls it back if it has none.
func (f *fleet) decide(name string, toss int) error {
	h, err := f.Hosts.Get(f.ctx, "", name)
	consent := (approval.Consent{AcceptRisk: true})
	switch {
	case err != nil:
	case h.Candidate == nil || h.Candidate.Approval == "":
		_, err = f.Reviews.RollBack(f.ctx, "", name, wire.HostRollback{Consent: consent})
	case toss == 0:
		_, err = f.approvals.Reject(f.ctx, h.Candidate.Approval, "")
	default:
		_, err = f.Reviews.Approve(f.ctx, "", name, h.Candidate.Hash, consent)
	}
	return err
}

// checkLedger compares the held addresses with the files' own text and the IPaddrs, and returns how many addresses
// are held.
func (f *fleet) checkAddresses() (count int) {
	require.NoError(f.t, f.store.View(f.ctx, func(r store.Reader) error {
		rows, err := store.Select[state.HostRow](r, nil)
		require.NoError(f.t, err)
		hosts, err := state.JoinHosts(r, rows)
		require.NoError(f.t, err)
		pins, err := store.Select[state.IPaddr](r, nil)
		require.NoError(f.t, err)
		held, err := store.Select[allocator.HeldAddress](r, nil)
		require.NoError(f.t, err)
		inFiles := map[string]string{}
		reserved := map[string]string{}
		for _, h := range hosts {
			for _, addr := range addressesInFiles(h) {
				require.Contains(f.t, []string{"", h.ID}, inFiles[addr], "%s is in the files of two hosts", addr)
				inFiles[addr] = h.ID
			}
		}
		for _, pin := range pins {
			require.Empty(f.t, reserved[pin.Address], "%s is reserved twice", pin.Address)
			reserved[pin.Address] = pin.ID
		}
		for _, a := range held {
			require.Equal(f.t, [2]string{inFiles[a.Address], reserved[a.Address]}, [2]string{a.Host, a.IPaddr},
				"%s has leaked, or has the wrong holder", a.Address)
			delete(inFiles, a.Address)
			delete(reserved, a.Address)
		}
		require.Empty(f.t, inFiles, "in a file, and not held")
		require.Empty(f.t, reserved, "reserved, and not held")
		l, err := layout.Read(r)
		for _, s := range l.Subnets {
			gaps, err := allocator.ReadGaps(r, s.Namespace, s.Name)
			require.NoError(f.t, err)
			free := address.NewFree(gaps[s.ID])
			expected := s.Pool.Free(
				lists.Map(held, func(a *allocator.HeldAddress) netip.Addr { return netip.MustParseAddr(a.Address) }))
			for !free.Empty() || !expected.Empty() {
				want, _ := expected.TakeLowest()
				got, _ := free.TakeLowest()
				require.Equal(f.t, want, got, "what is free in %s", s.ID)
			}
		}
		count = len(held)
		return err
	}))
	return count
}

func addressesInFiles(h *state.Host) []string {
	all := lists.Map(h.Status.Lingering, func(s state.Slot) string { return s.Addr().String() })
	files := []*state.File{h.Status.Candidate, h.Status.Rollback}
	if h.Effective != nil {
		files = append(files, &h.Effective.File)
	}
	for _, file := range lists.Filter(files, func(file *state.File) bool { return file != nil }) {
		placed := netplan.Placements(file.Content)
		all = append(all, lists.Map(placed, func(p netplan.Placement) string { return p.Address.Addr().String() })...)
	}
	return all
}
