package address_test

import (
	"flag"
	"maps"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"holdfast/backend/ipam/address"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	os.Exit(m.Run())
}

// drawPool returns a pool within 32 addresses, and the same set worked out one
// address at a time.
func drawPool(t *rapid.T, cidr netip.Prefix) (pool address.Pool, members map[netip.Addr]bool, all []netip.Addr) {
	for addr := cidr.Addr(); cidr.Contains(addr); addr = addr.Next() {
		all = append(all, addr)
	}
	members = map[netip.Addr]bool{}
	drawRanges := func(atLeast int, member bool) (texts []string) {
		for range rapid.IntRange(atLeast, 3).Draw(t, "ranges") {
			first := rapid.IntRange(0, len(all)-1).Draw(t, "first")
			last := rapid.IntRange(first, len(all)-1).Draw(t, "last")
			texts = append(texts, all[first].String()+"-"+all[last].String())
			for _, addr := range all[first : last+1] {
				members[addr] = member
			}
		}
		return texts
	}
	gateway := rapid.SampledFrom(all).Draw(t, "gateway")
	spec := address.Spec{CIDR: cidr.String(), Gateway: gateway.String(), UseWholeCIDR: rapid.Bool().Draw(t, "whole")}
	spec.IncludeRanges = drawRanges(1, true)
	spec.ExcludeRanges = drawRanges(0, false)
	members[gateway] = false
	if !spec.UseWholeCIDR {
		members[all[0]] = false
		if cidr.Addr().Is4() {
			members[all[len(all)-1]] = false
		}
	}
	maps.DeleteFunc(members, func(_ netip.Addr, member bool) bool { return !member })
	return poolOf(t, spec), members, all
}

var cidrs = rapid.SampledFrom([]netip.Prefix{
	netip.MustParsePrefix("10.0.1.224/27"),
	netip.MustParsePrefix("255.255.255.224/27"),
	netip.MustParsePrefix("fd00::ffe0/123"),
})

func TestPoolsAgreeWithCountingByHand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cidr := cidrs.Draw(t, "cidr")
		a, inA, all := drawPool(t, cidr)
		b, inB, _ := drawPool(t, cidr)
		require.EqualValues(t, len(inA), a.Capacity().Int64())

		shared, overlaps := a.Overlap(b)
		lowest := slices.IndexFunc(all, func(addr netip.Addr) bool { return inA[addr] && inB[addr] })
		require.Equal(t, lowest >= 0, overlaps)
		if overlaps {
			require.Equal(t, all[lowest], shared.From())
		}
		for _, addr := range all {
			require.Equal(t, inA[addr], a.Contains(addr))
			require.True(t, !shared.Contains(addr) || inA[addr] && inB[addr])
		}
	})
}

func TestNoAddressIsGivenTwiceOrLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool, members, all := drawPool(t, cidrs.Draw(t, "cidr"))
		free := pool.Free(nil)
		held := map[netip.Addr]bool{}
		isFree := func(addr netip.Addr) bool { return members[addr] && !held[addr] }
		t.Repeat(map[string]func(*rapid.T){
			"take the lowest": func(t *rapid.T) {
				addr, ok := free.TakeLowest()
				lowest := slices.IndexFunc(all, isFree)
				require.Equal(t, lowest >= 0, ok)
				if ok {
					require.Equal(t, all[lowest], addr)
					held[addr] = true
				}
			},
			"take one": func(t *rapid.T) {
				addr := rapid.SampledFrom(all).Draw(t, "addr")
				require.Equal(t, isFree(addr), free.Take(addr))
				if members[addr] {
					held[addr] = true
				}
			},
			"release": func(t *rapid.T) {
				addr := rapid.SampledFrom(all).Draw(t, "addr")
				if members[addr] {
					free.Release(addr)
					delete(held, addr)
				}
			},
			"": func(t *rapid.T) {
				require.EqualValues(t, len(members)-len(held), free.Count().Int64())
				require.True(t, slices.Equal(pool.Free(slices.Collect(maps.Keys(held))).Gaps(), free.Gaps()))
			},
		})
	})
}

func BenchmarkTakeLowest(b *testing.B) {
	for _, tc := range []struct {
		name, cidr string
		held       int
	}{{"empty 24", "10.0.0.0/24", 0}, {"full 16", "10.0.0.0/16", 65000}, {"empty 48", "fd00::/48", 0}} {
		b.Run(tc.name, func(b *testing.B) {
			free := poolOf(b, address.Spec{CIDR: tc.cidr}).Free(nil)
			for range tc.held {
				free.TakeLowest()
			}
			for b.Loop() {
				addr, _ := free.TakeLowest()
				free.Release(addr)
			}
		})
	}
}
