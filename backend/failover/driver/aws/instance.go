package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"holdfast/backend/failover/driver"
)

type instance struct {
	ID         string   `xml:"instanceId"`
	State      string   `xml:"instanceState>name"`
	RootDevice string   `xml:"rootDeviceType"`
	SpotID     string   `xml:"spotInstanceRequestId"`
	Interfaces []string `xml:"networkInterfaceSet>item>networkInterfaceId"`
	Tags       []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
}

func (i instance) tag(key string) string {
	for _, tag := range i.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

// instances reads all the pages of DescribeInstances.
func (a account) instances(ctx context.Context, values url.Values) (all []instance, _ error) {
	for {
		var page struct {
			Instances []instance `xml:"reservationSet>item>instancesSet>item"`
			Next      string     `xml:"nextToken"`
		}
		if err := a.callEC2(ctx, "DescribeInstances", values, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Instances...)
		if page.Next == "" {
			return all, nil
		}
		values.Set("NextToken", page.Next)
	}
}

func (a account) instance(ctx context.Context, id string) (instance, error) {
	found, err := a.instances(ctx, url.Values{"InstanceId.1": {id}})
	switch {
	case err != nil:
		return instance{}, err
	case len(found) != 1 || found[0].ID != id:
		return instance{}, refusal{"ec2", instanceNotFound, "it has no instance " + id}
	}
	return found[0], nil
}

const instanceNotFound = "InvalidInstanceID.NotFound"

// powerStates leaves out an instance that is being terminated, or has been: its disks may serve another by now.
var powerStates = map[string]driver.State{
	"stopped": driver.Fenced, "stopping": driver.Unfenced, "running": driver.Unfenced, "pending": driver.Unfenced,
}

func (a account) callPower(ctx context.Context, call driver.Call) (driver.Answer, error) {
	i, err := a.instance(ctx, call.Resource)
	if err != nil {
		return driver.Answer{}, err
	}
	switch call.Action {
	case driver.Observe:
		answer := driver.Answer{State: cmp.Or(powerStates[i.State], driver.Unknown), Detail: "the instance is " + i.State}
		return answer.Despite(a.couldSwitch(ctx, i)), nil
	case driver.Fence:
		if i.State == "stopped" {
			return driver.Answer{}, nil
		}
		return driver.Answer{}, a.callEC2(ctx, "StopInstances", stopping(i), nil)
	case driver.Unfence:
		return driver.Answer{}, a.start(ctx, i)
	}
	return driver.Answer{}, driver.Unsupported(call)
}

// stopping asks for a power cut. With Force alone, EC2 would first wait minutes for the system to shut down.
func stopping(i instance) url.Values {
	return url.Values{"InstanceId.1": {i.ID}, "Force": {"true"}, "SkipOsShutdown": {"true"}}
}

// start waits for an instance that is still stopping, which would otherwise read as unfenced, and then go off.
func (a account) start(ctx context.Context, i instance) error {
	err := driver.Await(ctx, "the instance had stopped", func() bool {
		if i.State != "stopping" {
			return true
		}
		if now, err := a.instance(ctx, i.ID); err == nil {
			i = now
		}
		return false
	})
	if err != nil || i.State == "running" || i.State == "pending" {
		return err
	}
	return a.callEC2(ctx, "StartInstances", url.Values{"InstanceId.1": {i.ID}}, nil)
}

// couldSwitch says why an instance could not leave its present state.
func (a account) couldSwitch(ctx context.Context, i instance) error {
	switch {
	case i.State == "stopped":
		return a.wouldAllow(ctx, "DescribeInstances", "StartInstances", url.Values{"InstanceId.1": {i.ID}})
	case i.State != "running":
		return nil
	case i.RootDevice == "instance-store":
		return errors.New("the instance's root disk is an instance store, so it cannot be stopped")
	case i.tag("aws:autoscaling:groupName") != "":
		return fmt.Errorf("the Auto Scaling group %s would replace the instance once it is stopped; detach it",
			i.tag("aws:autoscaling:groupName"))
	case a.isProtected(ctx, i):
		return errors.New("the instance has stop protection; turn that off")
	case a.isOneTimeSpot(ctx, i):
		return errors.New("the instance is from a one-time Spot request, so it cannot be stopped")
	}
	return a.wouldAllow(ctx, "DescribeInstances", "StopInstances", stopping(i))
}

// isProtected is false if that cannot be read.
func (a account) isProtected(ctx context.Context, i instance) bool {
	var answer struct {
		Protected bool `xml:"disableApiStop>value"`
	}
	values := url.Values{"InstanceId": {i.ID}, "Attribute": {"disableApiStop"}}
	return a.callEC2(ctx, "DescribeInstanceAttribute", values, &answer) == nil && answer.Protected
}

// isOneTimeSpot is false if that cannot be read.
func (a account) isOneTimeSpot(ctx context.Context, i instance) bool {
	var answer struct {
		Type string `xml:"spotInstanceRequestSet>item>type"`
	}
	values := url.Values{"SpotInstanceRequestId.1": {i.SpotID}}
	return i.SpotID != "" && a.callEC2(ctx, "DescribeSpotInstanceRequests", values, &answer) == nil &&
		answer.Type == "one-time"
}
