// Package secret keeps secrets out of sight. A field is marked by giving it the type
// Value: it then prints and marshals as "***", and the store encrypts it with a Keyring.
package secret

import "encoding/json"

// Mask stands for a secret wherever one would be shown.
const Mask = "***"

// Value is a secret string. Its zero value is "not set"; tag the field `omitzero`.
type Value struct {
	// A pointer, so that even printing a struct's unexported fields shows only an address.
	plain *string
}

// New marks a string as secret.
func New(plain string) Value {
	if plain == "" {
		return Value{}
	}
	return Value{&plain}
}

// Reveal returns the plain text. Call it only where the secret is put to use.
func (v Value) Reveal() string {
	if v.plain == nil {
		return ""
	}
	return *v.plain
}

// IsZero reports whether the secret is not set.
func (v Value) IsZero() bool { return v.plain == nil }

// IsMasked reports whether v is the mask itself, which stands for a value stored earlier.
func (v Value) IsMasked() bool { return v.Reveal() == Mask }

func (v Value) String() string {
	if v.IsZero() {
		return ""
	}
	return Mask
}

// MarshalJSON writes the mask.
func (v Value) MarshalJSON() ([]byte, error) { return json.Marshal(v.String()) }

// UnmarshalText reads a secret, or the mask.
func (v *Value) UnmarshalText(text []byte) error {
	*v = New(string(text))
	return nil
}
