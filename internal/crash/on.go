//go:build crashpoints

package crash

import (
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// Point marks a step, and does not return if PlanFile says to die at it.
func Point(step string) { PointFor(step, []string{client()}) }

// Client names whom the calling package works for, to be given to PointFor.
func Client() string { return client() }

// PointFor is Point for a step that is taken on behalf of other goroutines.
func PointFor(step string, clients []string) {
	plan, err := os.OpenFile(PlanFile, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer plan.Close()
	for err = syscall.EINTR; err == syscall.EINTR; { //nolint:errorlint // A raw system call wraps nothing.
		err = syscall.Flock(int(plan.Fd()), syscall.LOCK_EX)
	}
	must(err)
	// A child between fork and exec would keep the lock past Close.
	defer func() { must(syscall.Flock(int(plan.Fd()), syscall.LOCK_UN)) }()
	text, err := io.ReadAll(plan)
	must(err)
	if len(text) == 0 {
		return
	}
	first, passed, _ := strings.Cut(string(text), "\n")
	fatal, err := strconv.Atoi(first)
	must(err)
	label := step + ", for "
	_, err = fmt.Fprintln(plan, label+strings.Join(clients, "; "+label))
	must(err)
	if strings.Count(passed, "\n")+1 >= fatal {
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
}

// must keeps a broken plan from passing for a daemon that survived.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("the crash plan: %w", err))
	}
}

// client names the nearest caller outside the package that holds the mark.
func client() string {
	var stack [32]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])])
	marked, more := frames.Next()
	for more {
		var frame runtime.Frame
		frame, more = frames.Next()
		if path.Dir(frame.File) != path.Dir(marked.File) && strings.Contains(frame.Function, "bricklayer") {
			return path.Base(frame.Function)
		}
	}
	return path.Base(marked.Function)
}
