package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/text"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

const (
	invitePrefix  = "hfi_"
	longestInvite = 7 * 24 * time.Hour
	joinMethod    = "join"
)

// invitation is what an invite's text encodes.
type invitation struct {
	Addresses []string `json:"addresses"`
	Root      []byte   `json:"root"`
	Secret    string   `json:"secret"`
}

// readInvitation reads a join file, which holds an invite's text or what `cluster invite -o json` printed.
func readInvitation(file string) (invitation, error) {
	if err := text.Check([]byte(file)); err != nil {
		return invitation{}, fault.New(fault.InvalidArgument, "the join file %v", err)
	}
	content := text.Decode([]byte(file))
	var invite wire.Invite
	if json.Unmarshal(content, &invite) != nil {
		invite.Text = string(content)
	}
	encoded, isInvite := strings.CutPrefix(strings.Join(strings.Fields(invite.Text), ""), invitePrefix)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	var read invitation
	if !isInvite || err != nil || json.Unmarshal(decoded, &read) != nil {
		return read, fault.New(fault.InvalidArgument,
			"the join file does not hold a whole invite; make it with `holdfast cluster invite > FILE`")
	}
	return read, nil
}

type inviteRow struct {
	store.Row
	Expires time.Time
	MadeBy  string
	UsedBy  string
	Nonce   string // hashed
}

func (inviteRow) TableName() string { return "invites" }

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Invite makes an invite.
func (c *Cluster) Invite(ctx context.Context, lifetime time.Duration) (invite *wire.Invite, err error) {
	switch err := identity.Require(ctx, identity.Admin, "invite a node"); {
	case err != nil:
		return nil, err
	case lifetime < time.Second || lifetime > longestInvite:
		return nil, fault.New(fault.InvalidArgument, "an invite lasts from a second to a week")
	case c.port == nil:
		return nil, fault.New(fault.Refused, "node %s has no cluster port; start it with --cluster-listen", c.Name())
	}
	current, _, err := c.authorities()
	if err != nil {
		return nil, err
	}
	made := invitation{Addresses: []string{c.config.Advertise}, Root: current.root.Raw, Secret: rand.Text()}
	for _, name := range c.voterNames() {
		if name != c.Name() {
			made.Addresses = append(made.Addresses, c.addressOf(ctx, name))
		}
	}
	content, _ := json.Marshal(made) // of plain fields
	err = c.store.Update(ctx, func(tx *store.Tx) error {
		earlier, err := store.Select[inviteRow](tx, nil)
		for _, old := range earlier {
			if tx.Now.Sub(old.Expires) > longestInvite {
				tx.Delete(old)
			}
		}
		invite = &wire.Invite{
			Text:      invitePrefix + base64.RawURLEncoding.EncodeToString(content),
			ExpiresAt: tx.Now.Add(lifetime),
		}
		tx.Put(&inviteRow{
			Row:     store.Row{ID: hashOf(made.Secret)},
			Expires: invite.ExpiresAt,
			MadeBy:  identity.From(ctx).Name,
		})
		audit.Write(ctx, tx, audit.Event{
			Action: "invite",
			Object: "Cluster",
			Detail: "One node may join until " + invite.ExpiresAt.Format(time.RFC3339) + ".",
			Topic:  audit.Alerts,
		})
		return err
	})
	return invite, err
}

// joinRequest is a new node's request to join.
type joinRequest struct {
	Secret string `json:"Secret"`
	Nonce  string `json:"Nonce"`
	Node   Node   `json:"Node"`
}

// joinAnswer is the answer to a joinRequest.
type joinAnswer struct {
	Key        []byte     `json:"Key"`
	Membership membership `json:"Card"`
	// LaterKeys follow Key during a rotation.
	LaterKeys [][]byte `json:"LaterKeys,omitempty"`
}

func (c *Cluster) admit(ctx context.Context, _ peer, asked joinRequest) (*joinAnswer, error) {
	// Tried first, so that a stranger cannot make this node call an address.
	if err := c.CatchUp(ctx); err != nil {
		return nil, err
	}
	tryEnrol := func(tx *store.Tx) error {
		_, err := c.enrol(ctx, tx, asked)
		return err
	}
	if err := c.store.DryRun(ctx, tryEnrol); err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: c.exchangeTimeout()}).DialContext(ctx, "tcp", asked.Node.Address)
	if err != nil {
		return nil, fault.New(fault.Refused,
			"node %s cannot reach the new node at %s; check --cluster-advertise, and any firewall", c.Name(), asked.Node.Address)
	}
	_ = conn.Close() // it only showed that the node can be reached
	admitted := &joinAnswer{}
	err = c.store.Update(ctx, func(tx *store.Tx) (err error) {
		admitted.Membership, err = c.enrol(ctx, tx, asked)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Read only now: a rotation that ends later has to give the new member its key.
	keys, _, err := c.store.ClusterKeys()
	if err != nil {
		return nil, err
	}
	admitted.Key, admitted.LaterKeys = keys[0], keys[1:]
	return admitted, nil
}

func (c *Cluster) enrol(ctx context.Context, tx *store.Tx, asked joinRequest) (membership, error) {
	tx.Guard(NodesTable)
	node := asked.Node
	given := membership{Cluster: c.membership.Cluster, Peers: map[string]string{}}
	invite, err := store.Get[inviteRow](tx, hashOf(asked.Secret))
	if err != nil {
		return given, err
	}
	members, err := store.Select[Node](tx, nil)
	if err != nil {
		return given, err
	}
	for _, member := range members {
		given.Peers[member.ID] = member.Address
	}
	namesake := slices.IndexFunc(members, func(member *Node) bool { return member.ID == node.ID })
	const again = "; make another with `holdfast cluster invite`"
	switch {
	case invite == nil:
		return given, fault.New(fault.Unauthorized, "the cluster does not know this invite"+again)
	case tx.Now.After(invite.Expires):
		return given, fault.New(fault.Unauthorized, "the invite expired at %s"+again, invite.Expires.Format(time.RFC3339))
	case invite.UsedBy == node.ID && invite.Nonce == hashOf(asked.Nonce) && namesake >= 0:
		given.Joined = members[namesake].Joined
		return given, nil
	case invite.UsedBy != "":
		return given, fault.New(fault.Unauthorized, "node %s has used this invite"+again, invite.UsedBy)
	case !manifest.IsName(node.ID) || !manifest.IsName(node.Site):
		return given, fault.New(fault.InvalidArgument,
			"the names of a node and its site take letters, digits, dots, dashes and underscores")
	case namesake >= 0 || slices.Contains(c.memberNames(), node.ID):
		return given, fault.New(fault.Conflict,
			"the cluster has a node %s; choose another name with --node, or first run `holdfast cluster remove %[1]s`", node.ID)
	case node.Format < c.store.Format():
		return given, fault.New(fault.Refused,
			"the cluster has format %d, and the new node reads up to %d; run a newer version", c.store.Format(), node.Format)
	}
	invite.UsedBy = node.ID
	invite.Nonce = hashOf(asked.Nonce)
	node.Joined = c.store.Applied()
	node.Version = 0
	given.Joined = node.Joined
	tx.Put(invite)
	tx.Put(&node)
	audit.Write(ctx, tx, audit.Event{
		Action: "join",
		Object: "Node " + node.ID,
		Detail: "At site " + node.Site + " and " + node.Address + ", invited by " + invite.MadeBy + ".",
	})
	return given, nil
}
