package driver

import (
	"encoding/json"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAddress(f *testing.F) {
	for _, text := range []string{
		"bmc.example.com", "192.0.2.7:623", "2001:db8::7", "[2001:db8::7]:623",
		"[2001:db8::7]", "host:", "a b", "fe80::1%eth0",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if IsAddress(text) != nil {
			return
		}
		whole := WithPort(text, "623")
		host, port, err := net.SplitHostPort(whole)
		require.NoError(t, err)
		require.NotEmpty(t, host, "that would be this node itself")
		require.Contains(t, text, host)
		require.NoError(t, IsPort(port))
		require.Equal(t, whole, WithPort(whole, "1"))
	})
}

func FuzzParams(f *testing.F) {
	for _, raw := range []string{
		`5432`, `"5432, 443"`, `[5432, "443"]`, `[[1], 2]`, `{"a": 1}`, `null`, `[null]`, `1e3`, `true`,
	} {
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		field, params := Field{Name: "ports", Required: true, Shape: List, Check: IsPort}, Params{}
		if json.Unmarshal(fmt.Appendf(nil, `{"ports": %s}`, raw), &params) != nil || params.Problem(field, nil) != nil {
			return
		}
		ports := Split(params.Text(field))
		require.NotEmpty(t, ports)
		for _, port := range ports {
			require.NoError(t, IsPort(port))
		}
	})
}
