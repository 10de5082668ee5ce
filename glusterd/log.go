package glusterd

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/bricklayer-storage/bricklayer/glusterd/config"

	"github.com/sirupsen/logrus"
)

// openLog returns the daemon's log. SIGHUP reopens its file, for log rotation.
func openLog(cfg config.Config, stdout, stderr io.Writer) (log *logrus.Logger, closeLog func(), err error) {
	log = logrus.New()
	log.SetLevel(cfg.LogLevel)
	log.SetFormatter(&logrus.TextFormatter{FullTimestamp: true, TimestampFormat: "2006-01-02T15:04:05.000Z07:00"})

	var file *os.File
	reopen := func() error {
		switch strings.ToLower(cfg.LogFile) {
		case "stdout", "":
			log.SetOutput(stdout)
			return nil
		case "stderr", "-":
			log.SetOutput(stderr)
			return nil
		}
		next, err := os.OpenFile(cfg.LogPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
		if err != nil {
			return fmt.Errorf("setting logfile: %w", err)
		}
		log.SetOutput(next)
		_ = file.Close()
		file = next
		return nil
	}
	if err := reopen(); err != nil {
		return nil, nil, err
	}

	hangups, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		defer close(done)
		for range hangups {
			if err := reopen(); err != nil {
				log.WithError(err).Error("cannot reopen the log")
			}
		}
	}()
	return log, func() {
		signal.Stop(hangups)
		close(hangups)
		<-done
		_ = file.Close()
	}, nil
}
