package syntax

import (
	"cmp"
	"fmt"
	"strings"
)

// maxNameLength is the kernel's limit on an interface name.
const maxNameLength = 15

// CheckName reports why name cannot be an interface's.
func CheckName(name string) error {
	forbidden := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-_.", r) }
	switch {
	case name == "" || name == "." || name == "..":
		return fmt.Errorf("%q is not an interface name; use one like eno1", name)
	case strings.ContainsFunc(name, forbidden):
		return fmt.Errorf("%q is not an interface name; use only letters, digits, '-', '_' and '.'", name)
	case len(name) > maxNameLength:
		return fmt.Errorf("%q is longer than the kernel's %d characters; shorten it", name, maxNameLength)
	}
	return nil
}

// CompareNames sorts as people do: eno2 before eno10.
func CompareNames(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		headX := head(x)
		headY := head(y)
		order := strings.Compare(headX, headY)
		if isDigit(rune(x[0])) && isDigit(rune(y[0])) {
			order = cmp.Or(cmp.Compare(len(headX), len(headY)), order)
		}
		if order != 0 {
			return order
		}
		x = x[len(headX):]
		y = y[len(headY):]
	}
	return cmp.Compare(len(a), len(b))
}

// head returns the number that text starts with, or else its first byte.
func head(text string) string {
	n := 0
	for n < len(text) && isDigit(rune(text[n])) {
		n++
	}
	return text[:max(n, 1)]
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func isAlphanumeric(r rune) bool { return isDigit(r) || isLetter(r) }
