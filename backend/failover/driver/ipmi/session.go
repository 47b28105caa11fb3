package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	"holdfast/backend/failover/driver"
)

var privileges = map[string]types.PrivilegeLevel{
	"operator":      types.PrivilegeLevelOperator,
	"administrator": types.PrivilegeLevelAdministrator,
}

const (
	// A command that gets no answer is sent again after a while, until the call's deadline.
	resendAfter = time.Second
	resends     = 30
	// firstPatience is how long a step of the handshake may take at first.
	firstPatience = 2 * time.Second
	closeWithin   = 250 * time.Millisecond
)

// withSession reads the chassis's status, and then lets use go on.
func (b bmc) withSession(
	ctx context.Context, use func(*client.Client, *chassis.GetChassisStatusResponse) error,
) error {
	session, err := b.signIn(ctx)
	if err != nil {
		return err
	}
	defer signOut(ctx, session)
	session.WithTimeout(resendAfter).WithRetry(resends)
	status, err := session.GetChassisStatus(ctx)
	if err != nil {
		return fmt.Errorf("the BMC at %s did not give its power state", b.address)
	}
	return use(session, status)
}

// signOut is sent even after the call's deadline, as a BMC has few sessions.
func signOut(ctx context.Context, session *client.Client) {
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWithin)
	defer cancel()
	_ = session.Close(brief) // or else it expires
}

// signIn tries the cipher suites in turn, until one works or the BMC has refused them all.
//
// No step of a handshake is sent twice: the BMC would answer each copy with other keys, and a late answer would
// be taken for that of the next step. A handshake that stalls begins anew on another socket, with more patience.
func (b bmc) signIn(ctx context.Context) (*client.Client, error) {
	left, patience := driver.Split(b.Connection["cipher_suites"]), firstPatience
	var refusal error
	for len(left) > 0 {
		suite := left[0]
		left = left[1:]
		session, err := b.handshake(ctx, suite, patience)
		switch {
		case err == nil:
			return session, nil
		case ctx.Err() != nil && refusal == nil:
			return nil, driver.Unreachable(b.address, ctx.Err())
		case ctx.Err() != nil:
			return nil, refusal
		case hasStalled(err):
			left, patience = append(left, suite), 2*patience
		case strings.Contains(err.Error(), "Get Channel Authentication Capabilities"):
			return nil, driver.Unreachable(b.address, err)
		case !errors.Is(refusal, driver.ErrDenied):
			refusal = b.explain(err)
		}
	}
	return nil, refusal
}

func (b bmc) handshake(ctx context.Context, suite string, patience time.Duration) (*client.Client, error) {
	_, portText, _ := net.SplitHostPort(b.address)
	port, _ := strconv.Atoi(portText)
	host := strings.TrimSuffix(b.address, ":"+portText) // with the brackets of an IPv6 address
	session, err := client.NewClient(host, port, b.Auth["username"], b.Secrets["password"].Reveal())
	if err != nil {
		return nil, err
	}
	id, _ := strconv.Atoi(suite)
	session.WithTimeout(patience).WithRetry(0)
	session.WithCipherSuiteID(types.CipherSuiteID(id)).WithMaxPrivilegeLevel(privileges[b.Connection["privilege"]])
	if err := session.Connect(ctx); err != nil {
		go signOut(ctx, session) // a BMC ignores this unless the session was opened, so it would only cost time
		return nil, err
	}
	return session, nil
}

// The library joins the errors of a handshake as text, which may hold a hash of the password. So that is searched,
// and never shown.

func hasStalled(err error) bool {
	return containsAny(err, "UDP read timed out", "before UDP read deadline", "deadline exceeded")
}

func containsAny(err error, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

func (b bmc) explain(err error) error {
	switch {
	case containsAny(err, "SetSessionPrivilegeLevel", "Unauthorized role", "Invalid role"):
		return driver.Denied("the BMC at %s does not let the user be %s", b.address, b.Connection["privilege"])
	case containsAny(err, "rakp") && !containsAny(err, "Insufficient resources", "Session ID", "UDP exchange error"):
		return driver.Denied("the BMC at %s does not accept the user or the password", b.address)
	}
	return fmt.Errorf("the BMC at %s opens no session with the cipher suites %s; it may have none free",
		b.address, b.Connection["cipher_suites"])
}
