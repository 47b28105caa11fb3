package wire

import (
	"time"

	"holdfast/backend/base/secret"
)

// Secret is one of a node's own secrets, without its values.
type Secret struct {
	Name  string    `json:"name"`
	Node  string    `json:"node"`
	Keys  []string  `json:"keys"`
	SetBy string    `json:"setBy"`
	SetAt time.Time `json:"setAt"`
}

// SecretValue is a secret on its way in. No route gives one out.
type SecretValue struct {
	Value secret.Value `json:"value"`
}

// KeyRotation is the outcome of rotating the encryption key.
type KeyRotation struct {
	Key string `json:"key"`
	// Resealed counts the replicated objects that were encrypted anew.
	Resealed int `json:"resealed"`
}

// Delivery is the answer to a webhook's test.
type Delivery struct {
	Delivered bool `json:"delivered"`
}
