package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"time"

	"golang.org/x/oauth2"

	"holdfast/backend/access/auth/oidc"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/wire"
)

// Destination is where a sign-in at the provider is to end: on a page of the console, or with a command.
type Destination struct {
	Page string `json:"page,omitempty"`
	// Port is where the command listens on loopback. Challenge is the S256 digest of a verifier that it alone knows.
	Port      uint16 `json:"port,omitempty"`
	Challenge string `json:"challenge,omitempty"`
}

// flow is a sign-in under way. The browser keeps it, signed, so any node can finish it and none stores anything.
type flow struct {
	oidc.Attempt
	Destination
	Expires time.Time `json:"expires"`
}

// HasProvider reports whether people can sign in at an identity provider.
func (s *Service) HasProvider() bool { return s.provider != nil }

var errNoProvider = fault.New(fault.InvalidArgument,
	"this node has no identity provider; sign in with a name and a password")

// Departure is the start of a flow: the provider's page, the flow's state, and a note for the browser to keep.
type Departure struct{ Page, State, Note string }

// BeginFlow starts a sign-in at the provider.
func (s *Service) BeginFlow(ctx context.Context, callback string, to Destination) (*Departure, error) {
	if s.provider == nil {
		return nil, errNoProvider
	}
	return s.depart(ctx, oidc.NewAttempt(callback), to)
}

func (s *Service) depart(ctx context.Context, attempt oidc.Attempt, to Destination) (*Departure, error) {
	f := flow{attempt, to, time.Now().Add(wire.FlowLifetime)}
	page, err := s.provider.SignInPage(ctx, f.Attempt)
	return &Departure{Page: page, State: f.State, Note: s.sign("flow", f)}, err
}

// Arrival is the end of a flow. It has a session for a browser, or else a code for a command.
type Arrival struct {
	Destination
	Session *wire.Session
	Code    string
	// IDToken is what the provider wants back at sign-out.
	IDToken string
	// Again is set in the place of all these if the browser must go back, to ask for fewer scopes.
	Again *Departure
}

// handover is a sign-in on its way from the browser to a command.
type handover struct {
	Proof     proof     `json:"proof"`
	Challenge string    `json:"challenge"`
	Expires   time.Time `json:"expires"`
}

// FinishFlow checks what the provider sent the browser back with. The Destination is set even if it fails.
func (s *Service) FinishFlow(ctx context.Context, note, state string, answer oidc.Answer) (arrival Arrival, err error) {
	var f flow
	if s.provider == nil || !s.unsign("flow", note, &f) || f.State != state || time.Now().After(f.Expires) {
		return arrival, fault.New(fault.Unauthorized,
			"this sign-in took too long, or was not started in this browser; start again")
	}
	arrival.Destination = f.Destination
	claims, err := s.provider.Redeem(ctx, f.Attempt, answer)
	if errors.Is(err, oidc.ErrScopes) {
		next := oidc.NewAttempt(f.Callback)
		next.Refusals = f.Refusals + 1
		arrival.Again, err = s.depart(ctx, next, f.Destination)
		return arrival, err
	}
	if err != nil {
		return arrival, err
	}
	p, err := s.admit(ctx, claims, true)
	if err != nil {
		return arrival, err
	}
	if f.Port != 0 {
		p.Session = rand.Text()
		p.Expires = time.Now().UTC().Add(SessionLifetime).Truncate(time.Second)
		arrival.Code = s.sign("handover", handover{p, f.Challenge, time.Now().Add(time.Minute)})
		return arrival, nil
	}
	arrival.IDToken = claims.IDToken
	arrival.Session, err = s.signIn(ctx, p, "at the identity provider")
	return arrival, err
}

// SignInWithCode gives a command the sign-in that its browser got.
func (s *Service) SignInWithCode(ctx context.Context, code, verifier string) (*wire.Session, error) {
	var h handover
	if !s.unsign("handover", code, &h) || time.Now().After(h.Expires) ||
		subtle.ConstantTimeCompare([]byte(h.Challenge), []byte(oauth2.S256ChallengeFromVerifier(verifier))) != 1 {
		return nil, fault.New(fault.Unauthorized,
			"this code has expired, or is another command's; run `holdfast login` again")
	}
	return s.signIn(ctx, h.Proof, "at the identity provider, for a command")
}

// SignOutPage returns the provider's page that signs the caller out there too, or "".
func (s *Service) SignOutPage(ctx context.Context, idToken, returnTo string) string {
	if s.provider == nil || proofOf(identity.From(ctx)).Visitor == nil {
		return ""
	}
	return s.provider.SignOutPage(ctx, idToken, returnTo)
}
