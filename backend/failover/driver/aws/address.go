package aws

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"holdfast/backend/failover/driver"
)

// elasticIP has no instance and no interface while it is not associated.
type elasticIP struct {
	Address    string `xml:"publicIp"`
	Allocation string `xml:"allocationId"`
	Instance   string `xml:"instanceId"`
	Interface  string `xml:"networkInterfaceId"`
}

func (e elasticIP) isAt(target string) bool {
	return target != "" && (target == e.Instance || target == e.Interface)
}

func (a account) addresses(ctx context.Context, values url.Values) ([]elasticIP, error) {
	var answer struct {
		Addresses []elasticIP `xml:"addressesSet>item"`
	}
	err := a.callEC2(ctx, "DescribeAddresses", values, &answer)
	return answer.Addresses, err
}

func (a account) callAddress(ctx context.Context, call driver.Call) (driver.Answer, error) {
	found, err := a.addresses(ctx, url.Values{"PublicIp.1": {call.Resource}})
	if err != nil {
		return driver.Answer{}, err
	}
	if len(found) != 1 || found[0].Address != call.Resource {
		return driver.Answer{}, fmt.Errorf("the region has no Elastic IP %s", call.Resource)
	}
	e, target := found[0], call.Params.BySite(targets)[call.Site]
	switch {
	case call.Action == driver.Observe:
		return a.observeAddress(ctx, e, call), nil
	case call.Action != driver.Point:
		return driver.Answer{}, driver.Unsupported(call)
	case target == "":
		return driver.Answer{}, fmt.Errorf("params.targets has nothing for site %s", call.Site)
	case e.isAt(target):
		return driver.Answer{}, nil
	}
	return driver.Answer{}, a.callEC2(ctx, "AssociateAddress", e.associating(target), nil)
}

func isInterface(target string) bool { return strings.HasPrefix(target, "eni-") }

func (e elasticIP) associating(target string) url.Values {
	values := url.Values{"AllocationId": {e.Allocation}, "AllowReassociation": {"true"}}
	if isInterface(target) {
		values.Set("NetworkInterfaceId", target)
	} else {
		values.Set("InstanceId", target)
	}
	return values
}

func (a account) observeAddress(ctx context.Context, e elasticIP, call driver.Call) driver.Answer {
	answer := driver.Answer{
		State: driver.Pointed, Detail: e.Address + " is at " + cmp.Or(e.Instance, e.Interface, "no instance"),
		Unservable: map[string]string{},
	}
	bySite := call.Params.BySite(targets)
	for site, target := range bySite {
		if e.isAt(target) {
			answer.Site = site
		}
	}
	for _, site := range call.Sites {
		if site == answer.Site {
			continue
		}
		if err := a.couldAssociate(ctx, e, bySite[site]); err != nil {
			answer.Unservable[site] = err.Error()
		}
	}
	return answer
}

// couldAssociate says why an address is sure not to go to a target. A call that fails says nothing of that.
func (a account) couldAssociate(ctx context.Context, e elasticIP, target string) error {
	if isInterface(target) {
		err := a.callEC2(ctx, "DescribeNetworkInterfaces", url.Values{"NetworkInterfaceId.1": {target}}, nil)
		if hasCode(err, "InvalidNetworkInterfaceID.NotFound") {
			return err
		}
	} else {
		i, err := a.instance(ctx, target)
		switch {
		case hasCode(err, instanceNotFound, "InvalidInstanceID.Malformed"):
			return err
		case i.State == "terminated":
			return fmt.Errorf("the instance %s is terminated", target)
		case len(i.Interfaces) > 1:
			return fmt.Errorf("the instance %s has several interfaces; name one of them in params.targets", target)
		}
	}
	return a.wouldAllow(ctx, "DescribeAddresses", "AssociateAddress", e.associating(target))
}
