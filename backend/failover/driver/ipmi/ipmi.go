// Package ipmi switches a server off and on through its BMC, by IPMI 2.0 over the network.
package ipmi

import (
	"context"
	"fmt"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"

	"holdfast/backend/failover/driver"
)

// Type is the controller type "ipmi".
var Type = driver.Type{
	Name: "ipmi", Help: "A BMC that speaks IPMI 2.0.",
	Connection: []driver.Field{
		{
			Name: "address", Help: "the BMC's address; the port is 623 unless you add one",
			Required: true, Check: driver.IsAddress,
		},
		{
			Name: "cipher_suites", Help: "the cipher suites to try, in order",
			Default: "17,3", Shape: driver.List, Choices: []string{"17", "3"},
		},
		{
			Name: "privilege", Help: "the level to ask for",
			Default: "operator", Choices: []string{"operator", "administrator"},
		},
	},
	AuthMethods: []driver.AuthMethod{driver.Password},
	Offers: []driver.Offer{{
		Capability: driver.FenceCapability("power", driver.Compute),
		Help:       "Powers the chassis down. It never cycles, as that can report success with the power still on.",
	}},
	Locate: func(connection map[string]string, _ driver.Call) []driver.Location {
		return []driver.Location{driver.At(driver.PowerFamily, connection["address"], connection)}
	},
	Open: func(settings driver.Settings) (driver.Driver, error) {
		return bmc{settings, driver.WithPort(settings.Connection["address"], "623")}, nil
	},
}

type bmc struct {
	driver.Settings
	address string
}

func (b bmc) Validate(ctx context.Context) (found driver.Validation, err error) {
	err = b.withSession(ctx, func(_ *client.Client, status *chassis.GetChassisStatusResponse) error {
		if status.PowerRestorePolicy == chassis.PowerRestorePolicyAlwaysOn {
			found.Warnings = []string{
				"the power restore policy is always-on, so a power cut would undo a fence; set previous or always-off",
			}
		}
		return nil
	})
	return found, err
}

func (bmc) Resources(context.Context) ([]driver.Discovered, error) { return nil, driver.ErrNoDiscovery }

func (b bmc) Call(ctx context.Context, call driver.Call) (answer driver.Answer, err error) {
	err = b.withSession(ctx, func(session *client.Client, status *chassis.GetChassisStatusResponse) error {
		switch call.Action {
		case driver.Observe:
			answer = driver.Answer{State: driver.Fenced, Detail: "the chassis is off"}
			if status.PowerIsOn {
				answer = driver.Answer{State: driver.Unfenced, Detail: "the chassis is on"}
			}
			return nil
		case driver.Fence, driver.Unfence:
			wantOn := call.Action == driver.Unfence
			if status.PowerIsOn == wantOn {
				return nil // some BMCs refuse what is so already
			}
			if wantOn {
				return b.powerUp(ctx, session)
			}
			return b.control(ctx, session, chassis.ChassisControlPowerDown)
		}
		return driver.Unsupported(call)
	})
	return answer, err
}

func (b bmc) control(ctx context.Context, session *client.Client, control chassis.ChassisControl) error {
	if _, err := session.ChassisControl(ctx, control); err != nil {
		return fmt.Errorf("%w from the BMC at %s, or not a good one: %w", driver.ErrUnanswered, b.address, err)
	}
	return nil
}

func (b bmc) powerUp(ctx context.Context, session *client.Client) error {
	if err := b.control(ctx, session, chassis.ChassisControlPowerUp); err != nil {
		return err
	}
	return driver.Await(ctx, "the chassis was on", func() bool {
		status, err := session.GetChassisStatus(ctx)
		return err == nil && status.PowerIsOn
	})
}
