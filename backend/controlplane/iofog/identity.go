package iofog

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"holdfast/backend/base/secret"
)

// tokenLife allows for clocks that differ. A token is accepted once, however long it lives.
const tokenLife = 10 * time.Minute

// Identity is what provisioning gives an agent.
type Identity struct {
	UUID      string `json:"uuid"`
	Namespace string `json:"namespace"`
	// PrivateKey is an Ed25519 JWK in base64.
	PrivateKey secret.Value `json:"privateKey"`
}

// Provision trades a provisioning key for an identity.
func (c *Client) Provision(ctx context.Context, key string) (identity Identity, err error) {
	err = c.call(ctx, http.MethodPost, "/agent/provision", map[string]any{"key": key, "type": archID, "engine": "docker"},
		&identity)
	if err != nil {
		return identity, withoutReason(err)
	}
	_, err = identity.sign()
	return identity, err
}

// sign returns a new token. It has no nbf, which a Controller with a slower clock would refuse.
func (i Identity) sign() (string, error) {
	var jwk struct{ D string }
	text, _ := base64.StdEncoding.DecodeString(i.PrivateKey.Reveal())
	_ = json.Unmarshal(text, &jwk) // any of these failing leaves no seed
	seed, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(jwk.D, "="))
	if len(seed) != ed25519.SeedSize || i.UUID == "" {
		return "", errors.New("the Controller gave no UUID and Ed25519 key; it may be too old to provision with")
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.RegisteredClaims{
		Subject: i.UUID, ID: uuid.NewString(), IssuedAt: jwt.NewNumericDate(now),
		ExpiresAt: jwt.NewNumericDate(now.Add(tokenLife)),
	}).SignedString(ed25519.NewKeyFromSeed(seed))
}
