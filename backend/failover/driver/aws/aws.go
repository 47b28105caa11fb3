// Package aws stops EC2 instances, and moves Elastic IPs and Route 53 records.
//
// The SDK signs the requests and finds an instance's role. The few calls are made here, as the SDK's
// client for EC2 alone is larger than the rest of Holdfast.
package aws

import (
	"context"
	"errors"
	"net/netip"
	"net/url"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/record"
	"holdfast/backend/failover/driver/internal/web"
)

var (
	roleFields = []driver.Field{{
		Name: "role_arn", Help: "a role to assume with those credentials",
		Check: driver.Matches(`arn:aws[\w-]*:iam::\d{12}:role/\S+`,
			"must be such as arn:aws:iam::123456789012:role/holdfast"),
	}, {
		Name: "external_id", Help: "the external id that the role asks for",
		Check: driver.Matches(`[\w+=,.@:/-]{2,}`, "must be an id that AWS takes"),
	}}
	keyMethod = driver.AuthMethod{
		Name: "key", Config: roleFields, Secrets: []string{"access_key_id", "secret_access_key"},
	}
	instanceRoleMethod = driver.AuthMethod{Name: "instance-role", Config: roleFields}

	targets = driver.Field{
		Name: "targets", Help: "each site's instance or network interface", Required: true, Shape: driver.BySite,
		Check: driver.Matches(`(i|eni)-[0-9a-f]+`, "must be an id that starts with i- or eni-"),
	}
	zone = driver.Field{
		Name: "zone_id", Help: "the hosted zone's id, such as Z0123456789ABC", Required: true,
		Check: driver.Matches(`[A-Za-z0-9]+`, "must be a hosted zone's id, not its name or its path"),
	}
)

// The capabilities.
const (
	powerCapability   = "power"
	addressCapability = "elastic-ip"
	recordCapability  = "record"
)

// Type is the controller type "aws".
var Type = driver.Type{
	Name: "aws", Help: "One region of an account at Amazon Web Services.",
	Connection: []driver.Field{{
		Name: "region", Help: "the region, such as eu-west-1", Required: true,
		Check: driver.Matches(`[a-z]+(-[a-z]+)+-\d+`, "must be a region such as eu-west-1, not an availability zone"),
	}, {
		Name: "endpoint", Help: "a URL that serves EC2, Route 53 and STS in the place of Amazon's", Check: web.CheckURL,
	}, driver.CA},
	AuthMethods: []driver.AuthMethod{keyMethod, instanceRoleMethod},
	Offers: []driver.Offer{{
		Capability: driver.FenceCapability(powerCapability, driver.Compute),
		Help:       "Stops an EC2 instance by force. Only the state stopped counts, and that can take a minute or two.",
		Resource: &driver.Field{
			Name: "resource", Help: "the instance's id", Required: true,
			Check: driver.Matches(`i-[0-9a-f]+`, "must be an instance's id, such as i-0123456789abcdef0"),
		},
	}, {
		Capability: driver.CapabilityFor(addressCapability, driver.RoleService),
		Help:       "Associates an Elastic IP with the owner's instance.",
		Resource:   &driver.Field{Name: "resource", Help: "the public address", Required: true, Check: checkPublicAddress},
		Params:     []driver.Field{targets},
	}, {
		Capability: driver.CapabilityFor(recordCapability, driver.RoleService),
		Help:       "Replaces a name's A and AAAA records in one change, which Route 53 refuses after a newer epoch.",
		Resource:   record.Name,
		Params:     []driver.Field{zone, record.Addresses, record.TTL},
	}},
	Locate: locate,
	Open:   open,
}

func checkPublicAddress(text string) error {
	if address, err := netip.ParseAddr(text); err != nil || !address.Is4() {
		return errors.New("must be the Elastic IP's public address, such as 203.0.113.7")
	}
	return nil
}

// locate needs no account and no region, as ids and addresses are the same everywhere.
// An instance is also where fence_aws would reach it.
func locate(_ map[string]string, binding driver.Call) []driver.Location {
	switch binding.Capability {
	case recordCapability:
		return record.Locate(binding)
	case addressCapability:
		return []driver.Location{{Family: "vip", Address: driver.NormalAddress(binding.Resource)}}
	}
	return []driver.Location{{
		Family: driver.PowerFamily, Address: "fence_aws", Naming: "name", Part: driver.PartOf(binding.Resource),
	}}
}

// Validate takes a lack of permission for good credentials, as a controller may be for Route 53 alone.
func (a account) Validate(ctx context.Context) (driver.Validation, error) {
	err := a.callEC2(ctx, "DescribeInstances", url.Values{"MaxResults": {"5"}}, nil)
	if isForbidden(err) {
		return driver.Validation{Unfit: map[string]string{powerCapability: err.Error()}}, nil
	}
	return driver.Validation{}, err
}

// Resources lists whichever of the instances and the Elastic IPs the credentials may see.
func (a account) Resources(ctx context.Context) (found []driver.Discovered, _ error) {
	instances, errInstances := a.instances(ctx, url.Values{"MaxResults": {"500"}})
	for _, one := range instances {
		if one.State != "terminated" {
			found = append(found, driver.Discovered{ID: one.ID, Name: one.tag("Name")})
		}
	}
	addresses, errAddresses := a.addresses(ctx, url.Values{})
	for _, one := range addresses {
		found = append(found, driver.Discovered{ID: one.Address, Name: "Elastic IP " + one.Allocation})
	}
	if isForbidden(errInstances) && isForbidden(errAddresses) {
		return nil, driver.ErrNoDiscovery
	}
	for _, err := range []error{errInstances, errAddresses} {
		if err != nil && !isForbidden(err) {
			return nil, err
		}
	}
	return found, nil
}

func (a account) Call(ctx context.Context, call driver.Call) (driver.Answer, error) {
	switch call.Capability {
	case addressCapability:
		return a.callAddress(ctx, call)
	case recordCapability:
		return a.callRecord(ctx, call)
	}
	return a.callPower(ctx, call)
}
