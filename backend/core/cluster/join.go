package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/store"
	"holdfast/migrations"
)

// joinTimeout is how long a new node keeps trying a cluster that does not answer.
const joinTimeout = 30 * time.Second

// join trades the invite for the cluster key and a membership record.
func (c *Cluster) join(ctx context.Context) error {
	text, err := c.config.Invite()
	if err != nil {
		return err
	}
	invite, err := readInvitation(text)
	if err != nil {
		return err
	}
	root, err := x509.ParseCertificate(invite.Root)
	if err != nil {
		return fault.New(fault.InvalidArgument, "the invite is damaged; copy it again")
	}
	if c.port == nil {
		return fault.New(fault.InvalidArgument,
			"--join-file needs --cluster-listen, the address at which the other nodes call this one")
	}
	c.membership.Nonce = cmp.Or(c.membership.Nonce, rand.Text())
	if err := c.membership.save(ctx, c.store); err != nil {
		return err
	}
	admitted, err := c.requestJoin(ctx, invite, &http.Client{
		Timeout:   3 * c.exchangeTimeout(),
		Transport: &http.Transport{TLSClientConfig: trusting(root, callProtocol), DisableKeepAlives: true},
	})
	if err != nil {
		return fmt.Errorf("cannot join: %w", err)
	}
	c.membership = admitted.Membership
	err = c.store.SetClusterKey(append([][]byte{admitted.Key}, admitted.LaterKeys...)...)
	if err != nil {
		return err
	}
	return c.membership.save(ctx, c.store)
}

// apply asks the invite's nodes in turn, until one says yes or no.
func (c *Cluster) requestJoin(
	ctx context.Context, invite invitation, client *http.Client,
) (admitted joinAnswer, err error) {
	self := Node{
		Row:     store.Row{ID: c.Name()},
		Site:    c.Site(),
		Build:   c.config.Build,
		Format:  migrations.Format(),
		Address: c.config.Advertise,
	}
	body, err := json.Marshal(joinRequest{Secret: invite.Secret, Nonce: c.membership.Nonce, Node: self})
	if err != nil {
		return admitted, err
	}
	deadline := time.Now().Add(joinTimeout)
	stopped := c.every(ctx, c.config.Timeout, func() bool {
		for _, address := range invite.Addresses {
			var got reply
			got, err = post(ctx, client, "the cluster at "+address, address, joinMethod, body)
			if away, ok := errors.AsType[unreachable](err); ok {
				err = fault.New(fault.Unavailable, "%v: %v", away, away.cause)
			} else if got.Error != nil {
				err = got.Error
			} else if err == nil {
				err = json.Unmarshal(got.Answer, &admitted)
			}
			if !errors.Is(err, ErrNoAnswer) && !fault.Is(err, fault.Unavailable) && !fault.Is(err, fault.OutcomeUnknown) {
				return false
			}
		}
		c.logger.Warn("cannot join yet", "error", err)
		return time.Now().Before(deadline)
	})
	return admitted, cmp.Or(stopped, err)
}

// warnOfForeignInvite warns a member that was given another cluster's invite.
// Its own cluster's invite needs no warning.
func (c *Cluster) warnOfForeignInvite() {
	if c.config.Invite == nil {
		return
	}
	file, err := c.config.Invite()
	if err != nil {
		return // a member needs no join file
	}
	invite, err := readInvitation(file)
	if err != nil {
		return
	}
	// By its name, as the invite may be from before a rotation of the key.
	root, err := x509.ParseCertificate(invite.Root)
	if err == nil && root.Subject.CommonName != authorityName(c.membership) {
		c.logger.Warn(
			"the join file is ignored, as this node belongs to another cluster; to join, start it with an empty data folder")
	}
}
