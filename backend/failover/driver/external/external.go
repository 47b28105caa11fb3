// Package external is the driver interface over HTTP, for controllers that users write themselves.
package external

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/internal/web"
)

// Type is the controller type "external".
var Type = driver.Type{
	Name: "external", Help: "An HTTP service of your own, which serves its own manifest.",
	Connection: []driver.Field{
		web.URL("the controller's base URL, such as https://bmc-proxy.example.com"), driver.CA, driver.Insecure,
	},
	AuthMethods: []driver.AuthMethod{driver.NoAuth, driver.Bearer, driver.MTLS},
	Locate:      locate,
	Open: func(settings driver.Settings) (driver.Driver, error) {
		client, err := web.New(settings.Connection["url"], settings)
		return controller{client}, err
	},
}

// locate takes a resource for the same thing under every capability, and with any params.
// A binding that names no resource may mean any of its capability's.
func locate(connection map[string]string, binding driver.Call) []driver.Location {
	controller := driver.At("external", connection["url"], connection)
	resource := driver.NormalName(binding.Resource)
	if resource == "" {
		return []driver.Location{controller.Within("capability", binding.Capability)}
	}
	return []driver.Location{
		controller.Within("resource", resource),
		controller.Within("capability", binding.Capability, resource),
	}
}

type controller struct{ *web.Client }

func (c controller) Validate(ctx context.Context) (driver.Validation, error) {
	var manifest driver.Manifest
	if err := c.Get(ctx, "/v1/manifest", &manifest); err != nil {
		return driver.Validation{}, err
	}
	if err := manifest.Check(); err != nil {
		return driver.Validation{}, fmt.Errorf("the manifest at %s is not valid: %w", c.Base, err)
	}
	return driver.Validation{Manifest: &manifest}, nil
}

func (c controller) Call(ctx context.Context, call driver.Call) (answer driver.Answer, err error) {
	if call.Params == nil {
		call.Params = driver.Params{}
	}
	reply, err := c.Do(ctx, http.MethodPost, "/v1/call", call)
	if err != nil {
		return answer, err
	}
	if reply.Status == http.StatusConflict {
		var refusal struct{ Epoch uint64 }
		if json.Unmarshal(reply.Body, &refusal) == nil { // the body is optional
			answer.Epoch = refusal.Epoch
		}
		return answer, fmt.Errorf("%w (it holds a newer epoch)", reply.Failure())
	}
	err = reply.Decode(&answer)
	return answer, err
}

func (c controller) Resources(ctx context.Context) ([]driver.Discovered, error) {
	reply, err := c.Do(ctx, http.MethodGet, "/v1/resources", nil)
	if err != nil {
		return nil, err
	}
	switch reply.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return nil, driver.ErrNoDiscovery
	}
	var listed struct{ Items []driver.Discovered }
	err = reply.Decode(&listed)
	return listed.Items, err
}
