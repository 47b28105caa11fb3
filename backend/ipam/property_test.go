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
	"holdfast/backend/ipam/netplan"
)

func TestNoAddressIsEverHeldTwiceOrLeaked(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, dice := startFleet(t), rand.New(rand.NewPCG(seed, 0))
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
				f.checkLedger()
			}
			f.settle()
			assert.Positive(t, f.checkLedger())
			for i := range 8 {
				_ = f.remove(kindHost, fmt.Sprint("h", i))
			}
			pins, err := store.Select[ipaddrRow](f.store.Reader(f.ctx), nil)
			require.NoError(t, err)
			for _, pin := range pins {
				require.NoError(t, f.remove(kindIPaddr, pin.ID))
			}
			assert.Zero(t, f.checkLedger())
		})
	}
}

func (f *fleet) randomStep(dice *rand.Rand) func() error {
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	apply := func(text string) func() error {
		options := catalog.Options{DryRun: dice.IntN(8) == 0, Force: dice.IntN(8) == 0}
		return func() error { _, err := f.try(options, text); return err }
	}
	number, subnet, pin, toss := dice.IntN(8), pick("a", "b", "c"), pick("p0", "p1", "p2"), dice.IntN(3)
	name, address := fmt.Sprint("h", number), fmt.Sprint("10.0.0.", 1+dice.IntN(24))
	switch dice.IntN(13) {
	case 0, 1:
		low := 1 + dice.IntN(16)
		ranges := fmt.Sprintf("cidr: 10.0.0.0/24, includeRanges: [10.0.0.%d-10.0.0.%d]", low, low+dice.IntN(9))
		return apply(document(kindSubnet, subnet+" role: any", map[bool]string{true: "cidr: 'fd00::/124'", false: ranges}[subnet == "c"]))
	case 2, 3:
		calls := []string{"0:" + subnet, pick("x", "y") + ":" + pick("a", "b", "c", "any")}[:1+dice.IntN(2)]
		layout := "l3Layout: [{subnetName: a}, {subnetName: b}, {subnetName: c}, {subnetName: any, labelSelector: {role: any}}]"
		return apply(templateDocument(pick(byDefault, "other"), layout, 1400+dice.IntN(2), calls...))
	case 4, 5, 6:
		literal := `npTemplateOverride: "version: 2\nethernets: {eno1: {addresses: [` + address + `/24]}}"`
		return apply(hostDocument(name, number+8*dice.IntN(2), pick("", "", "netconfigUpdateMode: auto-unsafe", "l2TemplateSelector: {name: other}", literal)))
	case 7:
		return apply(document(kindIPaddr, pin, "subnetRef: "+subnet+pick("", ", wantedAddress: "+address)+pick("", ", host: "+name)))
	case 8, 9:
		return func() error { return f.decide(name, toss) }
	case 10:
		return func() error { _, err := f.Allocate(f.ctx, "", subnet, Wish{Name: pin}); return err }
	case 11:
		return func() error { _, err := f.play(name, toss == 0); return err }
	}
	ref := []catalog.Ref{{Kind: kindHost, Name: name}, {Kind: kindIPaddr, Name: pin}, {Kind: kindSubnet, Name: subnet}}[toss]
	return func() error { _, err := f.catalog.Delete(f.ctx, ref, ""); return err }
}

// decide approves or rejects a host's candidate, or rolls it back if it has none.
func (f *fleet) decide(name string, toss int) error {
	h, err := f.Host(f.ctx, "", name)
	switch consent := (approval.Consent{AcceptRisk: true}); {
	case err != nil:
	case h.Candidate == nil || h.Candidate.Approval == "":
		_, err = f.RollBack(f.ctx, "", name, 0, consent)
	case toss == 0:
		_, err = f.config.Approvals.Reject(f.ctx, h.Candidate.Approval, "")
	default:
		_, err = f.Approve(f.ctx, "", name, h.Candidate.Hash, consent)
	}
	return err
}

// checkLedger compares the ledger with the files' own text and the IPaddrs, and returns how many addresses are held.
func (f *fleet) checkLedger() (count int) {
	require.NoError(f.t, f.store.View(f.ctx, func(r store.Reader) error {
		rows, _ := store.Select[hostRow](r, nil)
		hosts, _ := joinHosts(r, rows)
		pins, _ := store.Select[ipaddrRow](r, nil)
		held, _ := store.Select[HeldAddress](r, nil)
		inFiles, reserved := map[string]string{}, map[string]string{}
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
			require.Equal(f.t, [2]string{inFiles[a.Address], reserved[a.Address]}, [2]string{a.Host, a.IPaddr}, "%s has leaked, or has the wrong holder", a.Address)
			delete(inFiles, a.Address)
			delete(reserved, a.Address)
		}
		require.Empty(f.t, inFiles, "in a file, and not held")
		require.Empty(f.t, reserved, "reserved, and not held")
		l, err := readLayout(r)
		for _, s := range l.subnets {
			gaps, _ := readGaps(r, s.Namespace, s.Name)
			free := address.NewFree(gaps[s.ID])
			expected := s.Pool.Free(each(held, func(a *HeldAddress) netip.Addr { return netip.MustParseAddr(a.Address) }))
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

func addressesInFiles(h *host) []string {
	all, files := each(h.state.Lingering, func(s slot) string { return s.addr().String() }), []*File{h.state.Candidate, h.state.Rollback}
	if h.effective != nil {
		files = append(files, &h.effective.File)
	}
	for _, file := range keep(files, func(file *File) bool { return file != nil }) {
		_, placed := netplan.Reformat(file.Content)
		all = append(all, each(placed, func(p netplan.Placement) string { return p.Address.Addr().String() })...)
	}
	return all
}
