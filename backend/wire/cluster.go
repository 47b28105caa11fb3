package wire

import "time"

// Member is a node as the API shows it.
type Member struct {
	Name    string `json:"name"`
	Site    string `json:"site"`
	Version string `json:"version"`
	Address string `json:"address,omitempty"`
	Leader  bool   `json:"leader"`
	// Voter is false while a new node catches up.
	Voter bool `json:"voter"`
	// Reachable says that it answers the node that was asked.
	Reachable bool `json:"reachable"`
	// Stopped says that it announced its stop, and has not been back.
	Stopped bool `json:"stopped"`
	// Self marks the node that was asked.
	Self bool `json:"self"`
}

// State sums a member up in a word or two.
func (m *Member) State() string {
	switch {
	case !m.Reachable && m.Stopped:
		return "stopped"
	case !m.Reachable:
		return "unreachable"
	case !m.Voter:
		return "catching up"
	}
	return "up"
}

// ClusterStatus is the cluster as one node sees it.
type ClusterStatus struct {
	Leader string `json:"leader"`
	Quorum bool   `json:"quorum"`
	// Trouble says why there is no quorum.
	Trouble string `json:"trouble,omitempty"`
	// Spare is how many more voters may fail.
	Spare int       `json:"spare"`
	Nodes []*Member `json:"nodes"`
}

// Invite lets one node join. Its text is as good as the cluster's keys until it is used.
type Invite struct {
	Text      string    `json:"invite"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// InviteTerms say how long an invite lasts.
type InviteTerms struct {
	ExpiresInSeconds int32 `json:"expiresInSeconds,omitempty" doc:"By default an hour."`
}

// Removal names a node that was removed.
type Removal struct {
	Removed string `json:"removed"`
	Next    string `json:"next" doc:"What you must do now."`
}
