package netplan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// GroupingKey returns a text that is the same for two changes when they differ only in their
// hosts' own NIC names, MACs and addresses. own maps each of those to its role.
func GroupingKey(before, after string, risks []string, own map[string]string) string {
	changed := map[string]int{}
	for _, setting := range settings(generalize(before, own)) {
		changed[setting]--
	}
	for _, setting := range settings(generalize(after, own)) {
		changed[setting]++
	}
	maps.DeleteFunc(changed, func(_ string, count int) bool { return count == 0 })
	for _, risk := range risks {
		changed[generalize(risk, own)]++
	}
	sum := sha256.New()
	for _, setting := range slices.Sorted(maps.Keys(changed)) {
		fmt.Fprintln(sum, changed[setting], setting)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// token matches a name, a MAC or an address, without the colon that ends a key.
var token = regexp.MustCompile(`[\w.-]*(?::[\w.:-]*[\w:]|[\w.-])`)

func generalize(text string, own map[string]string) string {
	return token.ReplaceAllStringFunc(text, func(found string) string {
		if role, ok := own[found]; ok {
			return "<" + role + ">"
		}
		if nic, vlan, ok := strings.Cut(found, "."); ok && own[nic] != "" {
			return "<" + own[nic] + ">." + vlan
		}
		return found
	})
}

// settings returns each line of a file behind the lines that it is nested in, so that
// a setting is told from the same one elsewhere, and the order of interfaces plays no part.
func settings(content string) []string {
	type parent struct {
		indent, items int
		path          string
	}
	var all []string
	parents := []parent{{indent: -1}}
	for line := range strings.Lines(content) {
		text := strings.TrimLeft(line, " ")
		indent := len(line) - len(text)
		for parents[len(parents)-1].indent >= indent {
			parents = parents[:len(parents)-1]
		}
		above := &parents[len(parents)-1]
		path := above.path + " " + strings.TrimSpace(text)
		if strings.HasPrefix(text, "- ") {
			above.items++
			path += fmt.Sprint(" #", above.items)
		}
		all = append(all, path)
		parents = append(parents, parent{indent: indent, path: path})
	}
	return all
}
