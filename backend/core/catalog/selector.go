package catalog

import (
	"regexp"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
)

// Selector picks objects by their labels, in Kubernetes' notation. The empty one picks all.
type Selector []requirement

type requirement struct {
	key     string
	values  []string // nil when any value will do
	negated bool
}

// term matches one requirement and the comma after it. Its groups are: !, the key,
// an equality operator and its value, a set operator and its values.
var term = regexp.MustCompile(
	`^\s*(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([^\s,=!()]*)|\s+(in|notin)\s*\(([^()]*)\))?\s*(?:,|$)`)

// longestSelector bounds the work on each object of a list.
const longestSelector = 4096

// ParseSelector reads requirements such as `rack=7,role!=storage,gpu,!spare,zone in (a,b)`.
func ParseSelector(text string) (Selector, error) {
	if len(text) > longestSelector {
		return nil, fault.New(fault.InvalidArgument,
			"the selector is longer than %d characters; give its objects a label of their own", longestSelector)
	}
	var selector Selector
	for rest := strings.TrimSpace(text); rest != ""; {
		m := term.FindStringSubmatch(rest)
		if m == nil || m[1] != "" && m[3]+m[5] != "" {
			return nil, fault.New(fault.InvalidArgument,
				"cannot read the selector at %q; write key, !key, key=value, key!=value or key in (a,b), with commas between", rest)
		}
		required := requirement{key: m[2], negated: m[1] == "!" || m[3] == "!=" || m[5] == "notin"}
		if m[3]+m[5] != "" {
			for value := range strings.SplitSeq(m[4]+m[6], ",") {
				required.values = append(required.values, strings.TrimSpace(value))
			}
		}
		selector = append(selector, required)
		rest = rest[len(m[0]):]
	}
	return selector, nil
}

// Matches reports whether the labels meet every requirement.
func (s Selector) Matches(labels map[string]string) bool {
	for _, required := range s {
		value, present := labels[required.key]
		if met := present && (required.values == nil || slices.Contains(required.values, value)); met == required.negated {
			return false
		}
	}
	return true
}

// MayMatch reports whether any of some objects could match, given a test of whether any may have a label.
func (s Selector) MayMatch(mayHave func(key, value string) bool) bool {
	return !slices.ContainsFunc(s, func(required requirement) bool {
		isThere := func(value string) bool { return mayHave(required.key, value) }
		return !required.negated && required.values != nil && !slices.ContainsFunc(required.values, isThere)
	})
}
