package membership

import (
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/quorum"
)

// bulletin logs what changes in a peer's view of the members.
type bulletin struct {
	log      logrus.FieldLogger
	verdicts map[string]quorum.Verdict
	// awaited is the missing voters as last logged.
	awaited string
}

// post says nothing of a member's first verdict, which is Unknown at each start.
func (b *bulletin) post(c quorum.Council, cutOff bool) {
	verdicts := make(map[string]quorum.Verdict, len(c.Seats))
	for _, s := range c.Seats {
		verdicts[s.ID] = s.Verdict
		if before, ok := b.verdicts[s.ID]; ok && before.Reason != s.Reason {
			b.log.WithFields(logrus.Fields{"peer": s.Name, "status": s.Status, "reason": s.Reason}).Info("a member's status changed")
		}
	}
	b.verdicts = verdicts

	awaited := ""
	if cutOff {
		awaited = strings.Join(c.Missing(), ", ")
	}
	if awaited != b.awaited && awaited != "" {
		b.log.WithField("needed", c.Voters().Needed()).WithField("healthy", c.Voters().Up()).
			Warn("the store has too few voters; waiting for " + awaited)
	}
	b.awaited = awaited
}
