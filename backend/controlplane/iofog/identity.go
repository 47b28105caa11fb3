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

// seed reads the private key, which is a JSON Web Key in base64. Its error may quote the key, so it is not for showing.
func (i Identity) seed() ([]byte, error) {
	text, err := base64.StdEncoding.DecodeString(i.PrivateKey.Reveal())
	if err != nil {
		return nil, err
	}
	var jwk struct{ D string }
	if err := json.Unmarshal(text, &jwk); err != nil {
		return nil, err
	}
	return base64.RawURLEncoding.DecodeString(strings.TrimRight(jwk.D, "="))
}

// sign returns a new token. It has no nbf, which a Controller with a slower clock would refuse.
func (i Identity) sign() (string, error) {
	seed, err := i.seed()
	if err != nil || len(seed) != ed25519.SeedSize || i.UUID == "" {
		return "", errors.New("the Controller gave no UUID and Ed25519 key; it may be too old to provision with")
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.RegisteredClaims{
		Subject: i.UUID, ID: uuid.NewString(), IssuedAt: jwt.NewNumericDate(now),
		ExpiresAt: jwt.NewNumericDate(now.Add(tokenLife)),
	}).SignedString(ed25519.NewKeyFromSeed(seed))
}
