package deployment

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/base/secret"
)

func TestRedact(t *testing.T) {
	var r Release
	r.Spec.Auth.Bootstrap.Password = secret.New("swordfish")
	r.Spec.Database.Password = secret.New(`swordfish-"2`)
	r.Spec.Auth.Client.Secret = secret.New("first half\nsecond half")
	long := strings.Repeat("x", longestLogLine-3)
	for line, want := range map[string]string{
		`tried swordfish-"2 and swordfish`: "tried *** and ***", `{"password": "swordfish-\"2"}`: `{"password": "***"}`,
		"second half": secret.Mask, "\x1b[2Jcleared": " [2Jcleared", long + "swordfish!": long + "***…",
	} {
		assert.Equal(t, want, r.Redact(line))
	}
}
