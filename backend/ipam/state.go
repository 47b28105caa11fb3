package ipam

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"gorm.io/gorm"

	"holdfast/backend/core/store"
	"holdfast/backend/ipam/netplan"
)

// Phase is where a host stands.
type Phase string

// The phases.
const (
	Rendering        Phase = "rendering"
	Ready            Phase = "ready"
	AwaitingApproval Phase = "awaiting-approval"
	Failed           Phase = "failed"
	Rejected         Phase = "rejected"
	RolledBack       Phase = "rolled-back"
	Applying         Phase = "applying"
	Scheduled        Phase = "scheduled"
	Reverted         Phase = "reverted"
)

// File is a netplan file that passed every check, and what went into it.
type File struct {
	Hash       string    `json:"hash"`
	Content    string    `json:"content"`
	RenderedAt time.Time `json:"renderedAt"`
	Slots      []slot    `json:"slots" gorm:"serializer:json"`
	Cards      cards     `json:"cards" gorm:"serializer:json"`
}

// slot is an address in a file. Key and Alias are the two parts of the `ip` call
// that asked for it. Like Subnet, they are empty for one that the template spells out.
type slot struct {
	Address    netip.Prefix `json:"address"`
	Interface  string       `json:"interface,omitempty"`
	Key        string       `json:"key,omitempty"`
	Alias      string       `json:"alias,omitempty"`
	Subnet     string       `json:"subnet,omitempty"`
	Management bool         `json:"management,omitempty"`
}

func (s slot) addr() netip.Addr { return s.Address.Addr() }

// cards are a host's NICs in the order that its template counts them, which may leave the primary one out.
type cards struct {
	Ordered []netplan.NIC `json:"ordered"`
	Primary netplan.NIC   `json:"primary,omitzero"`
}

// stateRow is all that Holdfast has worked out about a host.
type stateRow struct {
	store.Row
	Phase    Phase
	Observed int64 // the generation that was last rendered
	Updated  time.Time

	Template, TemplateRef string
	Subnets               []string `gorm:"serializer:json"`
	Error                 string
	Warnings              []string `gorm:"serializer:json"`

	// Revision numbers the effective file. It is 0 until the first good render.
	Revision int
	// Candidate is the newest render, unless that failed or is the effective file.
	Candidate *File `gorm:"serializer:json"`
	// Rollback is the earlier file that someone asked for, while it waits for another approval.
	Rollback   *File `gorm:"serializer:json"`
	RollbackTo int

	// Request is the id of the pending request, and Offer what it is about.
	Request string
	Offer   *offer `gorm:"serializer:json"`
	// Declined is the hash of a candidate that is not offered again, and DeclinedAs says why.
	Declined   string
	DeclinedAs Phase

	// Lingering holds the addresses of earlier files that the host may still be using.
	Lingering []slot      `gorm:"serializer:json"`
	Agent     *agentState `gorm:"serializer:json"`
	// Rollout paces the effective file, until the agent confirms it. Released says that the host's batch has come.
	Rollout  string
	Released bool
}

func (stateRow) TableName() string { return StatesTable }

func newState(id string) *stateRow { return &stateRow{Row: store.Row{ID: id}, Phase: Rendering} }

// revisionRow is a file that is, or was, a host's effective one.
type revisionRow struct {
	store.Row
	Number      int
	EffectiveAt time.Time
	Cause       string
	ApprovedBy  []string `gorm:"serializer:json"`
	Approval    string
	File
}

func (revisionRow) TableName() string { return "ipam_revisions" }

func revisionID(host string, number int) string { return fmt.Sprintf("%s %09d", host, number) }

// readRevisions returns a host's history, newest first.
func readRevisions(r store.Reader, host string) ([]*revisionRow, error) {
	return store.Find[revisionRow](r, func(db *gorm.DB) *gorm.DB { return withPrefix(db, host+" ").Order("id DESC") })
}

// host joins a host's rows.
type host struct {
	*hostRow
	state     *stateRow
	effective *revisionRow // nil until the first good render

	// What is stored, so that only what changes is written.
	storedState string
	held        []slot
}

func readHosts(r store.Reader, ids []string) ([]*host, error) {
	rows, err := findIn[hostRow](r, "id", ids)
	if err != nil {
		return nil, err
	}
	return joinHosts(r, rows)
}

func joinHosts(r store.Reader, rows []*hostRow) ([]*host, error) {
	states, err := findIn[stateRow](r, "id", each(rows, func(h *hostRow) string { return h.ID }))
	if err != nil {
		return nil, err
	}
	revisions, err := findIn[revisionRow](r, "id", each(states, func(s *stateRow) string { return revisionID(s.ID, s.Revision) }))
	stateOf := indexBy(states, func(s *stateRow) string { return s.ID })
	revisionOf := indexBy(revisions, func(r *revisionRow) string { return r.ID })
	return each(rows, func(row *hostRow) *host {
		if state := stateOf[row.ID]; state != nil {
			return &host{hostRow: row, state: state, effective: revisionOf[revisionID(row.ID, state.Revision)]}
		}
		return &host{hostRow: row, state: newState(row.ID)}
	}), err
}

func (h *host) remember() {
	if h.held = h.slots(); h.state.Version != 0 {
		h.storedState = fingerprint(h.state)
	}
}

// fingerprint is for comparing values that JSON can hold.
func fingerprint(values ...any) string {
	text, _ := json.Marshal(values)
	return string(text)
}

// slots returns every address that the host has a claim to, the effective file's first.
func (h *host) slots() (all []slot) {
	if h.effective != nil {
		all = slices.Clone(h.effective.Slots)
	}
	for _, file := range []*File{h.state.Candidate, h.state.Rollback} {
		if file != nil {
			all = append(all, file.Slots...)
		}
	}
	return distinct(append(all, h.state.Lingering...))
}

func distinct(slots []slot) (kept []slot) {
	for _, s := range slots {
		if slotWith(kept, s.addr()) == nil {
			kept = append(kept, s)
		}
	}
	return kept
}

func slotWith(slots []slot, addr netip.Addr) *slot {
	if i := slices.IndexFunc(slots, func(s slot) bool { return s.addr() == addr }); i >= 0 {
		return &slots[i]
	}
	return nil
}

// foreign reports whether the host's /etc/netplan holds something that nobody has reviewed.
func (h *host) foreign() bool { return h.state.Agent != nil && h.state.Agent.FoundDigest != "" }

// confirmed reports whether the host's agent has the effective file in place.
func (h *host) confirmed() bool {
	return h.state.Agent != nil && h.effective != nil && h.state.Agent.Applied == h.effective.Hash && !h.foreign()
}

func (h *host) reverted() bool {
	return h.state.Agent != nil && h.effective != nil && h.state.Agent.Reverted == h.state.Revision && !h.confirmed()
}

// current returns the text that a candidate would replace.
func (h *host) current() string {
	switch {
	case h.foreign():
		return h.state.Agent.Found
	case h.effective != nil:
		return h.effective.Content
	}
	return ""
}

// offered returns the file that waits for approval, or nil.
func (h *host) offered() *File {
	switch s := h.state; {
	case s.Rollback != nil:
		return s.Rollback
	case s.Candidate != nil && s.Candidate.Hash != s.Declined:
		return s.Candidate
	}
	return nil
}

func (h *host) phase() Phase {
	switch s := h.state; {
	case s.Observed == 0:
		return Rendering
	case h.offered() != nil:
		return AwaitingApproval
	case s.Error != "":
		return Failed
	case h.reverted():
		return Reverted
	case s.Rollout != "" && !s.Released && !h.foreign():
		return Scheduled
	case s.Agent != nil && !h.confirmed() && !h.foreign():
		return Applying
	case s.Candidate != nil:
		return s.DeclinedAs
	}
	return Ready
}
