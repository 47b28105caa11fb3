package iofog

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Agent makes a fog's calls, each with a newly signed token.
type Agent struct{ client *Client }

// As returns the agent that has an identity.
func (c *Client) As(identity Identity) Agent { return Agent{c.authorised(identity.sign)} }

// Changes says what is new for the agent, by the Controller's names for it.
type Changes map[string]any

// Has reports whether any of the flags is set.
func (c Changes) Has(flags ...string) bool {
	for _, flag := range flags {
		if c[flag] == true {
			return true
		}
	}
	return false
}

// Changes returns the flags, which stay set until they are acknowledged.
func (a Agent) Changes(ctx context.Context) (changes Changes, _ error) {
	err := a.client.call(ctx, http.MethodGet, "/agent/config/changes", nil, &changes)
	return changes, err
}

// Acknowledge clears the flags, if any is set, unless more have been set since.
func (a Agent) Acknowledge(ctx context.Context, changes Changes) error {
	for flag := range changes {
		if changes.Has(flag) {
			return a.client.call(ctx, http.MethodPatch, "/agent/config/changes",
				map[string]any{"lastUpdated": changes["lastUpdated"]}, nil)
		}
	}
	return nil
}

// Microservice is something that the Controller wants the fog to run.
type Microservice struct {
	UUID        string `json:"uuid"`
	Name        string `json:"name"`
	Application string `json:"application"`
	Image       string `json:"imageId"`
	Registry    int    `json:"registryId"`
	Rebuild     bool   `json:"rebuild,omitempty"`
	Delete      bool   `json:"delete,omitempty"`
}

// Microservices lists the fog's microservices. The Controller tells of each Rebuild only once.
func (a Agent) Microservices(ctx context.Context) ([]Microservice, error) {
	var answer struct{ Microservices []Microservice }
	err := a.client.call(ctx, http.MethodGet, "/agent/microservices", nil, &answer)
	return answer.Microservices, err
}

// MicroserviceStatus is how one microservice is doing.
type MicroserviceStatus struct {
	ID string `json:"id"`
	// Status is in upper case, such as RUNNING.
	Status       string `json:"status"`
	ContainerID  string `json:"containerId"`
	StartTime    int64  `json:"startTime"` // in Unix milliseconds
	ErrorMessage string `json:"errorMessage"`
}

// Report tells the Controller that the agent lives, and how its microservices are doing.
func (a Agent) Report(ctx context.Context, statuses []MicroserviceStatus) error {
	list, err := json.Marshal(append([]MicroserviceStatus{}, statuses...))
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	return a.client.call(ctx, http.MethodPut, "/agent/status", map[string]any{
		"daemonStatus": "RUNNING", "warningMessage": "", "systemTime": now, "lastStatusTime": now,
		"microserviceStatus": string(list), // JSON inside a string is what the Controller takes
	}, nil)
}

// Registration describes the Controller's own container to it.
type Registration struct {
	UUID         string          `json:"uuid"`
	Image        string          `json:"-"`
	Registry     int             `json:"registryId"`
	Ports        []Port          `json:"ports"`
	Volumes      []VolumeMapping `json:"volumeMappings"`
	Environment  []Variable      `json:"env"`
	Capabilities []string        `json:"capAdd"`
}

// Port is a published port.
type Port struct {
	Internal int    `json:"internal"`
	External int    `json:"external"`
	Protocol string `json:"protocol"`
}

// VolumeMapping is a named volume or a bound folder.
type VolumeMapping struct {
	Host       string `json:"hostDestination"`
	Container  string `json:"containerDestination"`
	AccessMode string `json:"accessMode"`
	Type       string `json:"type"`
}

// Variable is one of the environment's.
type Variable struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Register makes the Controller's row for its own container. Only a system fog may.
func (a Agent) Register(ctx context.Context, r Registration) error {
	return withoutReason(a.client.call(ctx, http.MethodPost, "/agent/controller/register", struct {
		Registration
		Name   string           `json:"name"`
		Images []map[string]any `json:"images"`
	}{r, "controller", []map[string]any{{"containerImage": r.Image, "archId": archID}}}, nil))
}

// RegisterAgain updates that row. The Controller takes the row's own ports for taken, and refuses them. So the first
// call empties the list, which leaving it out would not.
func (a Agent) RegisterAgain(ctx context.Context, r Registration) error {
	portless := r
	portless.Ports = []Port{}
	if err := a.Register(ctx, portless); err != nil {
		return err
	}
	return a.Register(ctx, r)
}

// Deprovision makes the Controller forget the agent's key.
func (a Agent) Deprovision(ctx context.Context) error {
	return a.client.call(ctx, http.MethodPost, "/agent/deprovision", map[string]any{"microserviceUuids": []string{}}, nil)
}

// ConfirmDeletion answers the flag deleteNode.
func (a Agent) ConfirmDeletion(ctx context.Context) error {
	return a.client.call(ctx, http.MethodDelete, "/agent/delete-node", nil, nil)
}
