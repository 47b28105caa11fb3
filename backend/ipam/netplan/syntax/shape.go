package syntax

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"holdfast/backend/ipam/address"
)

// shape says what may stand at one place in a file. Where netplan takes
// either a scalar or a collection, more than one part is set.
type shape struct {
	scalar scalarRule
	item   *shape // of a list

	keys     keys       // of a mapping
	anyKey   scalarRule // for a mapping whose keys the author chooses
	anyValue *shape
	first    []string // keys that are written before the rest
}

type keys map[string]*shape

// scalarRule checks text and returns its canonical spelling. A literal is a
// number or a boolean.
type scalarRule func(text string) (canonical string, literal bool, err error)

func (s *shape) isMapping() bool { return s.keys != nil || s.anyValue != nil }

func (s *shape) rank(key string) int {
	if i := slices.Index(s.first, key); i >= 0 {
		return i
	}
	return len(s.first)
}

func (s *shape) describe() string {
	switch {
	case s.scalar != nil:
		return "a single value"
	case s.item != nil:
		return "a list"
	default:
		return "a mapping ({} when empty)"
	}
}

func listOf(item *shape) *shape { return &shape{item: item} }

func mapOf(key, Value *shape) *shape { return &shape{anyKey: key.scalar, anyValue: Value} }

func object(sets ...keys) *shape {
	all := keys{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return &shape{keys: all}
}

func either(single, collection *shape) *shape {
	both := *collection
	both.scalar = single.scalar
	return &both
}

// stringOf makes the shape of a string that parse accepts.
func stringOf(parse func(string) (string, error)) *shape {
	return &shape{scalar: func(text string) (string, bool, error) {
		canonical, err := parse(text)
		return canonical, false, err
	}}
}

func oneOf(choices ...string) *shape {
	return stringOf(func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("%q is unknown; use one of %s", text, strings.Join(choices, ", "))
		}
		return text, nil
	})
}

// matching never repeats the text, which may be a key or a password.
func matching(pattern, expected string) *shape {
	re := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return stringOf(func(text string) (string, error) {
		if !re.MatchString(text) {
			return "", errors.New("must be " + expected)
		}
		return text, nil
	})
}

func between(low, high uint64) *shape {
	return &shape{scalar: func(text string) (string, bool, error) {
		n, err := strconv.ParseUint(text, 10, 64) // netplan reads 010 as ten
		if low == high && (err != nil || n != low) {
			return "", false, fmt.Errorf("%q is unknown; use %d", text, low)
		}
		if err != nil || n < low || n > high {
			return "", false, fmt.Errorf("%q is out of range; use a whole number from %d to %d", text, low, high)
		}
		return strconv.FormatUint(n, 10), true, nil
	}}
}

// anyOf takes the first scalar shape that fits, and fails as the last one does.
func anyOf(shapes ...*shape) *shape {
	return &shape{scalar: func(text string) (canonical string, literal bool, err error) {
		for _, s := range shapes {
			canonical, literal, err = s.scalar(text)
			if err == nil {
				break
			}
		}
		return canonical, literal, err
	}}
}

func addressOf(family string, fits func(netip.Addr) bool) *shape {
	return stringOf(func(text string) (string, error) {
		addr, err := address.Parse(text)
		if err != nil || !fits(addr) {
			return "", fmt.Errorf("%q is not an %s address; write one, without a prefix length", text, family)
		}
		return addr.String(), nil
	})
}

var (
	number   = between(0, math.MaxUint32)
	duration = anyOf(number, matching(`\d+(\.\d+)?(us|ms|s|sec|m|min|h)?`, "a time like 100, 100ms or 2s"))
	mac      = stringOf(address.ParseMAC)
	ifName   = stringOf(func(text string) (string, error) { return text, CheckName(text) })
	ip       = addressOf("IP", netip.Addr.IsValid)
	ip4      = addressOf("IPv4", netip.Addr.Is4)
	ip6      = addressOf("IPv6", netip.Addr.Is6)
	ipOrCIDR = anyOf(ip, cidr)
	// An id is a word of printable ASCII with no glob, and netplan puts it in file names.
	id = stringOf(func(text string) (string, error) {
		forbidden := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`/\*?[]`, r) }
		if text == "" || strings.ContainsFunc(text, forbidden) {
			return "", fmt.Errorf("%q cannot name an interface; leave out spaces, slashes and *?[]", text)
		}
		return text, nil
	})
	glob = matching(`[!-~]+`, "a name or pattern without spaces")

	boolean = &shape{scalar: func(text string) (string, bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "y":
			return "true", true, nil
		case "false", "no", "off", "n":
			return "false", true, nil
		}
		return "", false, fmt.Errorf("%q is not a boolean; use true or false", text)
	}}

	cidr = stringOf(func(text string) (string, error) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil || prefix.Addr().Is4In6() {
			return "", fmt.Errorf("%q is not an address with a prefix length; write it like 10.0.1.5/24", text)
		}
		return prefix.String(), nil
	})

	// netplan copies free text into systemd units, where a line break would start a new setting.
	freeText = stringOf(func(text string) (string, error) {
		if text == "" || strings.ContainsFunc(text, unicode.IsControl) {
			return "", errors.New("must be one line of text")
		}
		return text, nil
	})
)
