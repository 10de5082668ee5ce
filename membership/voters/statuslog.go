package voters

import (
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/quorum"
)

// statusLogger logs what changes in a peer's view of the members.
type statusLogger struct {
	log      logrus.FieldLogger
	verdicts map[string]quorum.Verdict
	// awaited is the missing voters as last logged.
	awaited string
}

// update says nothing of a member's first verdict, which is Unknown at each start.
func (l *statusLogger) update(c quorum.Cluster, cutOff bool) {
	verdicts := make(map[string]quorum.Verdict, len(c.Seats))
	for _, s := range c.Seats {
		verdicts[s.ID] = s.Verdict
		if before, ok := l.verdicts[s.ID]; ok && before.Reason != s.Reason {
			l.log.WithFields(logrus.Fields{"peer": s.Name, "status": s.Status, "reason": s.Reason}).Info("a member's status changed")
		}
	}
	l.verdicts = verdicts

	awaited := ""
	if cutOff {
		awaited = strings.Join(c.Missing(), ", ")
	}
	if awaited != l.awaited && awaited != "" {
		l.log.WithField("needed", c.Voters().Needed()).WithField("healthy", c.Voters().Up()).
			Warn("the store has too few voters; waiting for " + awaited)
	}
	l.awaited = awaited
}
