package address

import (
	"fmt"
	"math/big"
	"net/netip"
)

// Format writes an address, or "" for the zero value.
func Format(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

// Approximate gives a count of addresses as a number that JSON and GraphQL can carry.
func Approximate(count *big.Int) float64 {
	value, _ := count.Float64() // the second result only says which way it was rounded
	return value
}

// FormatCount writes a count of addresses, which in IPv6 is too long to read in full.
func FormatCount(count float64) string {
	if count < 1e12 {
		return fmt.Sprintf("%.0f", count)
	}
	return fmt.Sprintf("%.1e", count)
}
