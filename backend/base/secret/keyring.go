package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// KeySize is the length of every key, in bytes.
const KeySize = 32

// Purpose says what a key is for.
type Purpose string

const (
	// ForData keys encrypt secrets. The newest one encrypts; all of them decrypt.
	ForData Purpose = "data"
	// ForOldData keys only decrypt.
	ForOldData Purpose = "old-data"
	// ForSessions is the key behind Sign. A cluster has one once its cluster key has changed.
	ForSessions Purpose = "sessions"
	// ForDigests is the one key behind Digest. It never changes, so digests stay comparable.
	ForDigests Purpose = "digests"
)

// WrappedKey is a key encrypted by the cluster key, and so safe to replicate.
type WrappedKey struct {
	ID      string
	Purpose Purpose
	Wrapped []byte
}

// ErrWrongClusterKey means that the keys were wrapped by another cluster key.
var ErrWrongClusterKey = errors.New("the cluster key does not open the stored keys")

// NewKey returns a random key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	rand.Read(key)
	return key
}

// NewWrappedKey makes a key and wraps it.
func NewWrappedKey(clusterKey []byte, purpose Purpose) (WrappedKey, error) {
	wrapper, err := newCipher(clusterKey)
	if err != nil {
		return WrappedKey{}, err
	}
	id := hex.EncodeToString(NewKey()[:6])
	return WrappedKey{id, purpose, wrapper.Seal(nil, nil, NewKey(), []byte(id))}, nil
}

// Rewrap returns the key as another cluster key wraps it.
func (k WrappedKey) Rewrap(from, to []byte) ([]byte, error) {
	old, errOld := newCipher(from)
	next, errNext := newCipher(to)
	if err := errors.Join(errOld, errNext); err != nil {
		return nil, err
	}
	plain, err := old.Open(nil, nil, k.Wrapped, []byte(k.ID))
	if err != nil {
		return nil, ErrWrongClusterKey
	}
	return next.Seal(nil, nil, plain, []byte(k.ID)), nil
}

// Keyring encrypts and signs with a fixed set of keys.
type Keyring struct {
	data       map[string]cipher.AEAD
	currentID  string
	digestKey  []byte
	sessionKey []byte
}

// NewKeyring unwraps the keys, which come oldest first.
func NewKeyring(clusterKey []byte, keys []WrappedKey) (*Keyring, error) {
	wrapper, err := newCipher(clusterKey)
	if err != nil {
		return nil, err
	}
	ring := &Keyring{data: map[string]cipher.AEAD{}}
	for _, key := range keys {
		plain, err := wrapper.Open(nil, nil, key.Wrapped, []byte(key.ID))
		if err != nil {
			return nil, ErrWrongClusterKey
		}
		switch key.Purpose {
		case ForDigests:
			ring.digestKey = plain
		case ForSessions:
			ring.sessionKey = plain
		case ForData, ForOldData:
			ring.data[key.ID], err = newCipher(plain)
		}
		if err != nil {
			return nil, err
		}
		if key.Purpose == ForData {
			ring.currentID = key.ID
		}
	}
	if ring.currentID == "" || ring.digestKey == nil {
		return nil, errors.New("a keyring needs a data key and a digest key")
	}
	return ring, nil
}

// Inherit lets a keyring that is not yet in use open all that an earlier one could. A read that is under way may need
// a key that has just been dropped, and so may the local secrets of a node that was put back to an older copy.
func (k *Keyring) Inherit(earlier *Keyring) {
	if earlier != nil {
		maps.Copy(k.data, earlier.data)
	}
}

// CurrentID names the key that Seal uses.
func (k *Keyring) CurrentID() string { return k.currentID }

// Reseal encrypts a sealed value anew, under the current key.
func (k *Keyring) Reseal(owner, sealed string) (string, error) {
	plain, err := k.Open(owner, sealed)
	return k.Seal(owner, plain), err
}

// Seal encrypts plain as "<key id>:<base64>". It opens only for the same owner,
// so a sealed value that is copied to another row is of no use.
func (k *Keyring) Seal(owner string, plain []byte) string {
	sealed := k.data[k.currentID].Seal(nil, nil, plain, []byte(owner))
	return k.currentID + ":" + base64.StdEncoding.EncodeToString(sealed)
}

// Open decrypts what Seal returned.
func (k *Keyring) Open(owner, sealed string) ([]byte, error) {
	id, encoded, _ := strings.Cut(sealed, ":")
	key, ok := k.data[id]
	if !ok {
		return nil, fmt.Errorf("the secrets of %s need key %s, which is not in the keyring", owner, id)
	}
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		raw, err = key.Open(nil, nil, raw, []byte(owner))
	}
	if err != nil {
		return nil, fmt.Errorf("the secrets of %s are damaged: %w", owner, err)
	}
	return raw, nil
}

// Digest returns an HMAC of data in hex. Unlike a plain hash it may cover secrets, since
// it cannot be used to test guesses. Digests with different labels are unrelated.
func (k *Keyring) Digest(label string, data []byte) string { return macOf(k.digestKey, label, data) }

// Sign is Digest for a credential. Its key changes with the cluster key, so that a stolen one signs nobody in.
func (k *Keyring) Sign(label string, data []byte) string {
	if k.sessionKey == nil {
		return k.Digest(label, data)
	}
	return macOf(k.sessionKey, label, data)
}

func macOf(key []byte, label string, data []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(label + "\x00"))
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil))
}

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
