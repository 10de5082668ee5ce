package join

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// tokenAddresses bounds the addresses that a token names, and so its length.
const tokenAddresses = 2

// errTokenRefused is for a join token that is the pool's own, and no longer good.
var errTokenRefused = errors.New("the pool refused the join token")

// MakeTokens returns the texts of count tokens, each good for one daemon
// until it expires.
func (in *Inviter) MakeTokens(ctx context.Context, count int, expires time.Time, zone string) ([]string, error) {
	addresses := in.cfg.Addresses.ForTokens()
	addresses = addresses[:min(len(addresses), tokenAddresses)]
	for _, p := range in.cfg.Store.Snapshot().Peers() {
		if p.ID != in.cfg.Self && in.cfg.View.Online(p.ID) && len(addresses) < tokenAddresses {
			addresses = append(addresses, p.PeerAddress)
		}
	}
	var texts []string
	_, err := in.cfg.Store.Update(ctx, func(c *store.Change) error {
		dropJoinTokens(c, func(t state.JoinToken) bool { return time.Now().After(t.Expires) })
		texts = nil
		for range count {
			token := in.cfg.Identity.Get().Authority.NewJoinToken(addresses)
			c.Put(state.JoinToken{ID: token.ID, Expires: expires, Zone: zone})
			texts = append(texts, token.Text())
		}
		return nil
	})
	return texts, err
}

// RevokeTokens makes every token worthless. No peer that has joined is affected.
func (in *Inviter) RevokeTokens(ctx context.Context) error {
	for {
		dropped := 0
		_, err := in.cfg.Store.Update(ctx, func(c *store.Change) error {
			dropped = dropJoinTokens(c, func(state.JoinToken) bool { return true })
			return nil
		})
		if err != nil || dropped < dropBatch {
			return err
		}
	}
}

// dropJoinTokens drops a batch of the tokens that are due, and counts them.
func dropJoinTokens(c *store.Change, due func(state.JoinToken) bool) (dropped int) {
	for _, t := range c.JoinTokens() {
		if due(t) && dropped < dropBatch {
			c.Delete(t)
			dropped++
		}
	}
	return dropped
}

// answerApplication adds the bearer of a token. The answer holds the pool's
// secrets, and the caller has proved the token's key on this connection.
func (in *Inviter) answerApplication(ctx context.Context, tokenID string, guest greeting) (acceptance, error) {
	cluster, err := in.cfg.clusterID(ctx)
	if err != nil {
		return acceptance{}, err
	}
	// Only a good token makes this peer connect to an address that a caller chose.
	snap, err := in.cfg.Store.Sync(ctx)
	if err == nil {
		err = redeem(store.NewChange(snap), tokenID, guest, cluster, time.Now())
	}
	if err != nil {
		return acceptance{}, err
	}
	intro, err := in.cfg.Mesh.Introduce(ctx, guest.PeerAddress)
	if err != nil {
		return acceptance{}, fmt.Errorf("%s cannot connect back to this machine at %s (%s); "+
			"open that port, or give the address at which the pool reaches it with --advertise-peeraddress. The token is still good",
			in.cfg.Addresses.Presence().Name, guest.PeerAddress, err.Error())
	}
	intro.Close()

	snap, err = in.cfg.Store.Update(ctx, func(c *store.Change) error { return redeem(c, tokenID, guest, cluster, time.Now()) })
	if err != nil {
		return acceptance{}, err
	}
	in.cfg.Log.WithField("peer", guest.Name).WithField("address", guest.PeerAddress).WithField("token-id", tokenID).
		Info("admitted the bearer of a join token")
	return acceptance{Membership: in.membershipOf(snap, guest.PeerID), Secret: in.cfg.Secret}, nil
}

// redeem spends a token and records its bearer as joining, in one change. Of
// two that race, one plans again and finds the token spent.
func redeem(c *store.Change, tokenID string, guest greeting, cluster uint64, now time.Time) error {
	const another = "`glustercli peer token` prints another"
	token, ok := c.JoinToken(tokenID)
	switch {
	case !ok:
		return fmt.Errorf("%w: it was revoked, or is used up or expired; %s", errTokenRefused, another)
	case token.UsedBy != uuid.Nil && token.UsedBy != guest.PeerID:
		return fmt.Errorf("%w: another machine has used it; %s", errTokenRefused, another)
	case now.After(token.Expires):
		return fmt.Errorf("%w: it expired at %s; %s", errTokenRefused, token.Expires.UTC().Format(time.RFC3339), another)
	}
	token.UsedBy = guest.PeerID
	c.Put(token)
	return addPeer(c, guest, cluster, state.Peer{
		ID: guest.PeerID, Admission: uuid.New(), Presence: guest.Presence, Zone: token.Zone, Joining: true,
	})
}
