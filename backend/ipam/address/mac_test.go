package address_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/ipam/address"
)

func TestParseMAC(t *testing.T) {
	for _, text := range []string{
		"0c:c4:7a:1e:09:5c", "0C-C4-7A-1E-09-5C", "0cc4.7a1e.095c", "0cc4-7a1e-095c", "0cc47a-1e095c",
		"0CC47A1E095C", "c:c4:7a:1e:9:5c", " 0c c4 7a 1e 09 5c\t",
	} {
		mac, err := address.ParseMAC(text)
		require.NoError(t, err, text)
		assert.Equal(t, "0c:c4:7a:1e:09:5c", mac, text)
	}

	const infiniband = "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:0a:bc:de"
	mac, err := address.ParseMAC(infiniband)
	require.NoError(t, err)
	assert.Equal(t, infiniband, mac)

	for _, text := range []string{
		"", "0c:c4:7a:1e:09", "0c:c4:7a:1e:09:5g", "0c:c4-7a:1e:09:5c", "0cc:4:7a:1e:09:5c", "0c::c4:7a:1e:09:5c",
		"1.23457E+11",
	} {
		_, err := address.ParseMAC(text)
		assert.ErrorContains(t, err, "is not a MAC address", text)
	}
}
