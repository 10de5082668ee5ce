package quorum

import "testing"

type judgement struct {
	pulse Liveness
	now   float64
	want  Verdict
}

func judge(t *testing.T, cases []judgement) {
	t.Helper()
	for _, tc := range cases {
		if got := usualTiming().Judge(tc.pulse, at(tc.now)); got != tc.want {
			t.Errorf("%+v after %v s: got %+v, want %+v", tc.pulse, tc.now, got, tc.want)
		}
	}
}

func TestStatusFollowsTheHeartbeat(t *testing.T) {
	fresh, stale := Verdict{Ready, LeaseSucceeded, false}, Verdict{Unknown, LeaseExpired, false}
	judge(t, []judgement{
		{Liveness{Heard: at(0)}, 0, fresh},
		{Liveness{Heard: at(0)}, 4.999, fresh},
		{Liveness{Heard: at(0)}, 5, stale},
		{Liveness{Heard: at(900)}, 901, fresh},
		{Liveness{Heard: at(1)}, 0, fresh},
		{Liveness{Heard: at(0), Silent: true}, 0, stale},
	})
}

func TestUnknownMemberIsNotReadyAfterItsGrace(t *testing.T) {
	stale, late := Verdict{Unknown, LeaseExpired, false}, Verdict{NotReady, UnknownGracePeriodExceeded, false}
	judge(t, []judgement{
		{Liveness{Heard: at(0)}, 64.999, stale},
		{Liveness{Heard: at(0)}, 65, late},
		{Liveness{Heard: at(0), Silent: true}, 59.999, stale},
		{Liveness{Heard: at(0), Silent: true}, 60, late},
	})
}

func TestStoppedProcessIsNotReadyAtOnce(t *testing.T) {
	down := Verdict{NotReady, ProcessNotReady, false}
	judge(t, []judgement{
		{Liveness{Heard: at(0), Down: at(1)}, 1, down},
		{Liveness{Heard: at(0), Down: at(30)}, 30, down},
		{Liveness{Heard: at(0), Down: at(0), Silent: true}, 0, down},
	})
}

func TestMemberIsOverdueAfterTheWholeNotReadyGrace(t *testing.T) {
	judge(t, []judgement{
		{Liveness{Heard: at(0)}, 364.999, Verdict{NotReady, UnknownGracePeriodExceeded, false}},
		{Liveness{Heard: at(0)}, 365, Verdict{NotReady, UnknownGracePeriodExceeded, true}},
		{Liveness{Heard: at(0), Down: at(1)}, 300.999, Verdict{NotReady, ProcessNotReady, false}},
		{Liveness{Heard: at(0), Down: at(1)}, 301, Verdict{NotReady, ProcessNotReady, true}},
		// A silent host that begins to refuse connections gains no time by it.
		{Liveness{Heard: at(0), Down: at(360)}, 364.999, Verdict{NotReady, ProcessNotReady, false}},
		{Liveness{Heard: at(0), Down: at(360)}, 365, Verdict{NotReady, ProcessNotReady, true}},
	})
}
