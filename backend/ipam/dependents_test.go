package ipam

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/allocator"
	"holdfast/backend/ipam/render"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

func TestAChangeToTheLayoutRendersOnlyTheHostsThatDependOnIt(t *testing.T) {
	f := startRack(t, 5)
	f.apply(document(spec.KindSubnet, "lcm", "cidr: 10.0.0.0/22, includeRanges: [10.0.0.2-10.0.0.99]"),
		document(spec.KindSubnet, "data", "cidr: 10.8.0.0/24"), templateDocument("storage", "", 1500, "0:data"),
		hostDocument("s0", 10, "l2TemplateSelector: {name: storage}"),
		hostDocument("s1", 11, "l2TemplateSelector: {name: storage}"))
	for _, c := range []struct {
		document string
		renders  float64
	}{
		{document(spec.KindSubnet, "unused", "cidr: 10.9.0.0/24"), 0},
		{document(spec.KindSubnet, "sibling", "cidr: 10.0.0.0/22, includeRanges: [10.0.1.1-10.0.1.9]"), 0},
		{document(spec.KindSubnet, "elsewhere/lcm", "cidr: 10.10.0.0/24"), 0},
		{templateDocument("unused", "", 1500, "0:lcm"), 0},
		{document(spec.KindSubnet, "data", "cidr: 10.8.0.0/24, nameservers: [192.0.2.53]"), 2},
		{templateDocument("storage", "", 9000, "0:data"), 2},
		{templateDocument(byDefault, "", 1400, "0:lcm"), 5},
	} {
		before := testutil.ToFloat64(render.Renders)
		f.apply(c.document)
		assert.InDelta(t, c.renders, testutil.ToFloat64(render.Renders)-before, 0, c.document)
	}
}

// outcomes gives all that a render decides.
func (f *fleet) outcomes() string {
	statuses, err := store.Select[state.Status](f.store.Reader(f.ctx), nil)
	require.NoError(f.t, err)
	marks, err := store.Select[allocator.Mark](f.store.Reader(f.ctx), nil)
	require.NoError(f.t, err)
	text := ""
	for _, s := range statuses {
		text += state.Fingerprint(s.ID, s.Error, s.Template, s.Subnets, s.Revision, s.Candidate, s.Warnings) + "\n"
	}
	for _, mark := range marks {
		text += mark.ID + " " + string(mark.Reason) + "\n"
	}
	return text
}

func (f *fleet) renderAll() {
	require.NoError(f.t, f.Reviews.transactions.update(f.ctx, func(t *transaction) error {
		t.jobs.AddNamespace("")
		return nil
	}))
	f.settle()
}

func TestRenderingEveryHostFindsNothingThatAChangeToTheLayoutPassedOver(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f := startFleet(t)
			dice := rand.New(rand.NewPCG(seed, 0))
			pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
			literal := `npTemplateOverride: "version: 2\nethernets: {eno1: {addresses: [10.%d.0.200/%d]}}"`
			f.apply(document(spec.KindSubnet, "a", "cidr: 10.200.0.0/24"),
				templateDocument("team/named", "", 1500, "0:a"),
				templateDocument("team/laid-out", "l3Layout: [{subnetName: x, labelSelector: {role: any}}]", 1500, "0:x"),
				templateDocument("team/"+byDefault, "l3Layout: [{subnetName: b, scope: global}]", 1500, "0:b"),
				hostDocument("team/h0", 0, "l2TemplateSelector: {name: named}"),
				hostDocument("team/h1", 1, "l2TemplateSelector: {name: laid-out}"), hostDocument("team/h2", 2, ""),
				hostDocument("team/h3", 3, "l2TemplateSelector: {label: fast}"),
				hostDocument("h4", 4, fmt.Sprintf(literal, 1, 24)), hostDocument("h5", 5, fmt.Sprintf(literal, 2, 16)))
			for range 40 {
				id := pick("", "team/") + pick("a", "b", "c")
				n := dice.IntN(4)
				step := document(spec.KindSubnet, id+pick("", " role: any"), fmt.Sprintf(
					pick("cidr: 10.%d.0.0/24", "cidr: 10.%d.0.0/23", "cidr: 10.%d.255.0/24",
						"cidr: 10.%d.0.0/24, gateway: 10.%[1]d.0.200"), n))
				if dice.IntN(4) == 0 {
					step = templateDocument("team/"+pick("t0", "t1")+pick("", ` fast: "1"`), "", 1400+n, "0:"+pick("a", "b"))
				}
				if dice.IntN(6) == 0 {
					step = "delete " + id
					_ = f.remove(spec.KindSubnet, id) // it may be in use
				} else {
					_, _ = f.try(catalog.Options{}, step) // it may overlap another
				}
				f.settle()
				before := f.outcomes()
				f.renderAll()
				require.Equal(t, before, f.outcomes(), step)
			}
		})
	}
}
