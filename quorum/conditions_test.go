package quorum

import (
	"strings"
	"testing"
	"time"
)

func holds(t *testing.T, got Condition, kind string, status Truth, reason, message string) {
	t.Helper()
	if got.Type != kind || got.Status != status || got.Reason != reason || !strings.Contains(got.Message, message) {
		t.Errorf("got %+v, want %s %s %s with %q", got, kind, status, reason, message)
	}
}

func TestAllMembersReadyIsTrueWhenEveryMemberIs(t *testing.T) {
	for peers, tally := range map[string]string{"a": "1 of 1", "a b c d:spare": "3 of 3", "a b c d:learner": "4 of 4"} {
		holds(t, cluster(3, peers).AllMembersReady(), "AllMembersReady", True, "AllMembersReady", tally)
	}
}

func TestAllMembersReadyIsFalseWhenAnyMemberIsNot(t *testing.T) {
	for _, peers := range []string{"a b c:silent", "a b c:refused", "a b c:dead", "a b c:learner,silent"} {
		holds(t, cluster(3, peers).AllMembersReady(), "AllMembersReady", False, "NotAllMembersReady", "2 of 3")
	}
}

func TestReadyIsTrueWithAMajority(t *testing.T) {
	for peers, tally := range map[string]string{
		"a":                        "1 of 1",
		"a b c:dead":               "2 of 3 voters are ready, and 2 are needed",
		"a b c d:dead e:silent":    "3 of 5",
		"a b:learner,dead c:spare": "1 of 1",
	} {
		holds(t, cluster(3, peers).Ready(), "Ready", True, "Quorate", tally)
	}
}

func TestReadyIsFalseWithoutAMajority(t *testing.T) {
	for peers, tally := range map[string]string{
		"a b:frozen c:frozen":             "the store does not answer; 3 of 3",
		"a b:silent c:silent":             "the store does not answer; 1 of 3",
		"a b:refused c:refused d:learner": "1 of 3",
		"a b:dead":                        "1 of 2",
	} {
		holds(t, mute(3, peers).Ready(), "Ready", False, "QuorumLost", tally)
	}
}

// A peer may be cut off from voters that the leader still reaches.
func TestStoreThatAnswersIsNeverSaidToNeedRecovery(t *testing.T) {
	c := cluster(3, "a b:dead c:dead")
	equal(t, c.Next().Verb, Wait)
	equal(t, c.Ready(),
		Condition{"Ready", False, "QuorumLost", "the store answers, but 1 of 3 voters are ready, and 2 are needed; waiting for b, c"})
}

func TestConditionsAreUnknownWithoutMembers(t *testing.T) {
	holds(t, Cluster{}.Ready(), "Ready", Undecided, "NoMembersInStatus", "does not know")
	holds(t, Cluster{}.AllMembersReady(), "AllMembersReady", Undecided, "NoMembersInStatus", "does not know")
	equal(t, Cluster{}.Next().Verb, Wait)
	equal(t, Cluster{Answers: true}.Next().Verb, Wait)
}

func TestBackupReadyFollowsTheNewestBackup(t *testing.T) {
	for _, tc := range []struct {
		newest          time.Time
		failure         string
		status          Truth
		reason, message string
	}{
		{time.Time{}, "", Undecided, "Unknown", "no backup yet"},
		{time.Time{}, "disk full", False, "BackupFailed", "disk full"},
		{at(0), "", True, "BackupSucceeded", "2026-01-01T00:00:00Z"},
		{at(-90), "", True, "BackupSucceeded", "23:58:30"},
		{at(-90), "disk full", True, "BackupSucceeded", "23:58:30"},
		{at(-91), "", False, "BackupFailed", "too long ago"},
		{at(-91), "disk full", False, "BackupFailed", "disk full"},
	} {
		b := Backups{Interval: time.Minute, Newest: tc.newest, Failure: tc.failure}
		holds(t, b.Ready(at(0)), "BackupReady", tc.status, tc.reason, tc.message)
	}
}

func TestReadyNamesTheVotersThatAreMissing(t *testing.T) {
	c := mute(3, "a c:refused b:silent d:learner,refused")
	c.Seats[1].Name = "west"
	holds(t, c.Ready(), "Ready", False, "QuorumLost", "waiting for b, west")
	equal(t, len(c.Missing()), 2)
	equal(t, len(cluster(3, "a b c").Missing()), 0)
}
