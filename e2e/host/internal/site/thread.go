package site

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// OnOwnThread runs f on a thread that ends with it, so that f may change the
// thread's namespaces and root directory.
func OnOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, and would keep the namespaces
			// for ever. Holding it sends the next goroutine elsewhere.
			defer runtime.UnlockOSThread()
			done <- OnOwnThread(f)
			return
		}
		done <- f()
	}()
	return <-done
}

// Within runs f inside namespaces. Sockets and processes that f makes belong
// to them; goroutines that it starts do not.
func Within(f func() error, namespaces ...*os.File) error {
	return OnOwnThread(func() error {
		// A thread cannot change its mount namespace while it shares its
		// root directory with others.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return fmt.Errorf("take a root directory for one thread: %w", err)
		}
		for _, ns := range namespaces {
			if err := unix.Setns(int(ns.Fd()), 0); err != nil {
				return fmt.Errorf("enter %s: %w", ns.Name(), err)
			}
		}
		return f()
	})
}
