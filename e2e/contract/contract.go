// Package contract keeps the reference in docs/ equal to what the program offers, and refuses a change to it
// that would break a caller without a word in CHANGELOG.md. Each kind of interface is flattened to a set of terms,
// which are easy to compare.
package contract

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write the reference again, if that breaks no caller")

// Terms is what an interface offers its callers, and what it demands of them.
type Terms struct {
	offers  map[string]bool
	demands map[string]demand
}

// demand binds those who use one offer. A higher level is harder to meet.
type demand struct {
	on    string
	level float64
}

func newTerms() *Terms { return &Terms{map[string]bool{}, map[string]demand{}} }

// offer returns the words that it has recorded, for other terms to build on.
func (t *Terms) offer(format string, args ...any) string {
	words := fmt.Sprintf(format, args...)
	t.offers[words] = true
	return words
}

func (t *Terms) demand(on, words string, level float64) { t.demands[on+" "+words] = demand{on, level} }

// Breaks lists the offers that are gone, and the new or harder demands on those that stay.
func Breaks(before, now *Terms) (breaks []string) {
	for offer := range maps.Keys(before.offers) {
		if !now.offers[offer] {
			breaks = append(breaks, "gone: "+offer)
		}
	}
	for words, made := range now.demands {
		earlier, known := before.demands[words]
		harder := !known || made.level > earlier.level
		if harder && before.offers[made.on] {
			breaks = append(breaks, "stricter: "+words)
		}
	}
	slices.Sort(breaks)
	return breaks
}

// Reader finds the terms in the text of a reference.
type Reader func(text string) (*Terms, error)

// Keep fails if text breaks a caller of the file at path, even with -update, unless the changelog names the break.
// It then does as Publish does.
func Keep(t *testing.T, path, text string, read Reader) {
	t.Helper()
	committed, err := os.ReadFile(path)
	require.NoError(t, err)
	before, err := read(string(committed))
	require.NoError(t, err)
	now, err := read(text)
	require.NoError(t, err)
	require.NotEmpty(t, now.offers)
	require.Empty(t, Unannounced(Breaks(before, now), readChangelog(t)),
		"programs written against %s would stop working; undo the change, or see CONTRIBUTING.md on breaks", path)
	Publish(t, path, text)
}

// Publish fails unless the file at path holds text. With -update it writes that.
func Publish(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	committed, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(committed), text, "%s is out of date; run make generate", path)
}
