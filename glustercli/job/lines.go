package job

import (
	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/glustercli/internal/output"
)

// lines is a display with a line for each change of a job's state or message.
type lines struct {
	out *output.Printer
	// skipRunning leaves out the jobs that are Running, which a bar shows.
	skipRunning bool

	// shown has each job as it last stood, and why the last reason for no answer.
	shown map[uuid.UUID]api.Job
	why   string
}

func (l *lines) jobs(jobs []api.Job) {
	if l.shown == nil {
		l.shown = map[uuid.UUID]api.Job{}
	}
	for _, j := range jobs {
		before, known := l.shown[j.ID]
		l.shown[j.ID] = j
		changed := !known || j.State != before.State || j.Message != before.Message
		// Without a line, nothing would tell that the pool answers again.
		answersAgain := l.why != "" && !j.State.Ended()
		if (changed || answersAgain) && (j.State != api.JobRunning || !l.skipRunning) {
			l.out.Line("%s %s: %s", shortID(j), title(j), standing(j))
		}
	}
	l.why = ""
}

func (l *lines) unanswered(why string) {
	if why != l.why {
		l.out.Line("Waiting: %s", why)
	}
	l.why = why
}
