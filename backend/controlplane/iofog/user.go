package iofog

import (
	"context"
	"net/http"
	"net/url"
	"runtime"
)

// archID is the Controller's number for this machine's architecture. 0 leaves it open.
var archID = map[string]int{"amd64": 1, "arm64": 2, "riscv64": 3, "arm": 4}[runtime.GOARCH]

// User is someone who has signed in to the Controller.
type User struct{ client *Client }

// Login signs in. The one-time code may be empty.
func (c *Client) Login(ctx context.Context, name, password, code string) (User, error) {
	var answer struct{ AccessToken string }
	err := c.call(ctx, http.MethodPost, "/user/login", struct {
		Email    string `json:"email"`
		Password string `json:"password"`
		TOTP     string `json:"totp,omitempty"`
	}{name, password, code}, &answer)
	return User{c.authorised(func() (string, error) { return answer.AccessToken, nil })}, withoutReason(err)
}

// Fog is the Controller's record of a node.
type Fog struct {
	UUID, Name string
	IsSystem   bool
}

// Fogs lists the fogs.
func (u User) Fogs(ctx context.Context) ([]Fog, error) {
	var answer struct{ Fogs []Fog }
	err := u.client.call(ctx, http.MethodGet, "/iofog-list", nil, &answer)
	return answer.Fogs, err
}

// AddSystemFog makes a system fog that others reach at host, and returns its UUID.
func (u User) AddSystemFog(ctx context.Context, name, host string) (string, error) {
	var answer struct{ UUID string }
	err := u.client.call(ctx, http.MethodPost, "/iofog", map[string]any{
		"name": name, "host": host, "isSystem": true, "containerEngine": "docker",
		"archId": archID, "fogType": min(archID, 2), // 3.8 reads the first, older ones the second
		// The Controller allows a system fog no other modes, and wants an interior router's ports named.
		"routerMode": "interior", "natsMode": "server", "interRouterPort": 55671, "edgeRouterPort": 45671,
	}, &answer)
	return answer.UUID, err
}

// ProvisioningKey returns a key that provisions the fog once, within 20 minutes.
func (u User) ProvisioningKey(ctx context.Context, fog string) (string, error) {
	var answer struct{ Key string }
	err := u.client.call(ctx, http.MethodGet, "/iofog/"+url.PathEscape(fog)+"/provisioning-key", nil, &answer)
	return answer.Key, err
}
