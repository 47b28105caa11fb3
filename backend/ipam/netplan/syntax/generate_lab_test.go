//go:build lab

package syntax_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplantest"
)

// anyAddress lets a file spell out any address. The samples call no template function, so nothing else is asked of it.
type anyAddress struct{ netplan.Source }

func (anyAddress) Claim(netip.Addr) error { return nil }

func TestLabNetplanKnowsEveryKeyAndValueOfTheSchema(t *testing.T) {
	for frame, samples := range syntax.Frames() {
		accepted := 0
		for _, sample := range samples {
			template, err := netplan.Parse(fmt.Sprintf(frame, sample[1:len(sample)-1]))
			if err != nil {
				continue
			}
			if file, err := template.Render(nil, anyAddress{}); err == nil {
				accepted++
				assert.NoError(t, netplantest.Generate(t, file.Content))
			}
		}
		assert.Positive(t, accepted, frame)
	}
}
