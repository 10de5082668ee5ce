package browser

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

const networkChanged = "net::ERR_NETWORK_CHANGED"

// events keeps what a tab has reported unasked.
type events struct {
	// interrupted is set when Chromium drops a request because the machine's
	// network interfaces have changed, as they do with each container.
	interrupted atomic.Bool

	mu sync.Mutex
	// errors are the exceptions and breaches of policy so far.
	errors []string
}

func (e *events) note(event any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		thrown := chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}
		e.errors = append(e.errors, thrown.Error())
	case *log.EventEntryAdded:
		if strings.Contains(event.Entry.Text, networkChanged) {
			e.interrupted.Store(true)
		}
		// Tests make requests fail on purpose.
		if event.Entry.Level == log.EntryLevelError && event.Entry.Source != log.EntrySourceNetwork {
			e.errors = append(e.errors, event.Entry.Text)
		}
	}
}

func (e *events) pageErrors() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.errors)
}
