package store

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEntryOfAnySizeDecodesAsItWas(t *testing.T) {
	row := versionedRow{"table", "id", 7}
	for _, rows := range []int{1, largeEntry} {
		e := &entry{
			format: 1, Request: "request", RaiseTo: 2, Reads: []versionedRow{row}, Bumps: []string{"set"},
			Writes:  slices.Repeat([]write{{Row: row, Columns: columns{0xa1, 0x61, 'a', 0x01}}}, rows),
			Appends: []link{{"audit", "id", "body"}}, Trims: []trim{{"audit", 3}},
		}
		for field, value := range reflect.ValueOf(*e).Fields() {
			require.False(t, value.IsZero(), "set %s here, and write it in encodeInPieces", field.Name)
		}
		data, err := e.encode()
		require.NoError(t, err)
		decoded, err := decodeEntry(data)
		require.NoError(t, err)
		require.Equal(t, e, decoded)
	}
}
