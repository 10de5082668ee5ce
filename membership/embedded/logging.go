package embedded

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// crash is the first fault of a member that etcd would end the process for.
type crash struct {
	once sync.Once
	done chan struct{}
	err  error
}

func newCrash() *crash { return &crash{done: make(chan struct{})} }

func (c *crash) report(cause any) {
	c.once.Do(func() {
		c.err = fmt.Errorf("%w: %v", ErrCrashed, cause)
		close(c.done)
	})
}

// catch is deferred in a goroutine that calls into etcd.
func (c *crash) catch() {
	if cause := recover(); cause != nil {
		c.report(cause)
	}
}

// OnWrite takes the place of zap's panic or exit. etcd raises most of its
// fatal faults through its logger, in goroutines of its own where nothing can
// recover them. The goroutine must not go on, so it is parked.
func (c *crash) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	if cause, ok := flatten(fields)["error"]; ok {
		c.report(fmt.Sprintf("%s: %v", entry.Message, cause))
	}
	c.report(entry.Message)
	select {}
}

// newLogger passes etcd's messages on. Its warnings are mostly about peers
// that are away, many times a second, and the daemon reports those itself; so
// they are debug messages here.
func newLogger(log logrus.FieldLogger, c *crash) *zap.Logger {
	core := zapcore.NewSamplerWithOptions(logrusCore{log: log.WithField("from", "etcd")}, 10*time.Second, 3, 0)
	return zap.New(core, zap.WithPanicHook(c), zap.WithFatalHook(c))
}

type logrusCore struct {
	log    logrus.FieldLogger
	fields []zapcore.Field
}

func (logrusCore) Enabled(level zapcore.Level) bool { return level >= zapcore.WarnLevel }
func (logrusCore) Sync() error                      { return nil }

func (c logrusCore) With(fields []zapcore.Field) zapcore.Core {
	return logrusCore{log: c.log, fields: slices.Concat(c.fields, fields)}
}

func (c logrusCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c logrusCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	all := flatten(slices.Concat(c.fields, fields))
	if log := c.log.WithFields(all); entry.Level == zapcore.WarnLevel || harmless(entry.Message, all) {
		log.Debug(entry.Message)
	} else {
		log.Error(entry.Message)
	}
	return nil
}

// harmless picks out the errors that etcd logs when nothing is wrong.
func harmless(message string, fields logrus.Fields) bool {
	switch message {
	case "setting up serving from embedded etcd failed.":
		return true // There is one for each listener at every orderly stop.
	case "failed to update storage version":
		// A new member has yet to write its first entry, and tries again in seconds.
		return strings.HasSuffix(fmt.Sprint(fields["error"]), "missing term information")
	}
	return false
}

func flatten(fields []zapcore.Field) logrus.Fields {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	return encoder.Fields
}
