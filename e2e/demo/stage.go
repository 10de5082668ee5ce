package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
)

// stage stands in for testing.T, so that the demo runs like any scenario.
type stage struct {
	ctx      context.Context
	failed   bool
	cleanups []func()
}

// play runs f and then the cleanups, last first, whichever of them fail.
func (s *stage) play(f func()) {
	isolate := func(step func()) {
		var wg sync.WaitGroup
		wg.Go(step)
		wg.Wait()
	}
	isolate(f)
	for _, cleanup := range slices.Backward(s.cleanups) {
		isolate(cleanup)
	}
}

func (s *stage) Name() string             { return "demo" }
func (s *stage) Helper()                  {}
func (s *stage) Context() context.Context { return s.ctx }
func (s *stage) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *stage) Failed() bool             { return s.failed }

func (s *stage) FailNow() {
	s.failed = true
	runtime.Goexit()
}

func (s *stage) Errorf(format string, args ...any) {
	s.failed = true
	s.Logf(format, args...)
}

// Logf keeps quiet about the failures that an interrupt causes.
func (s *stage) Logf(format string, args ...any) {
	if s.ctx.Err() == nil {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}
