// Package drivers lets the environment choose the driver that tests run on.
package drivers

import (
	"cmp"
	"fmt"
	"os"
	"testing"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
	"github.com/bricklayer-storage/bricklayer/e2e/host/container"
	"github.com/bricklayer-storage/bricklayer/e2e/host/namespace"
)

const (
	// driverEnv holds "namespace", which is the default, or "container".
	driverEnv = "BRICKLAYER_DRIVER"
	// rootEnv names a root directory whose programs the namespaces have in
	// place of this machine's.
	rootEnv = "BRICKLAYER_ROOT"
	// imageEnv names the containers' image.
	imageEnv = "BRICKLAYER_IMAGE"
)

// Chosen returns the driver, or says why this machine cannot run it.
func Chosen() (host.Driver, error) {
	switch name := os.Getenv(driverEnv); name {
	case "", "namespace":
		return namespace.Driver(cmp.Or(os.Getenv(rootEnv), "/")), namespace.Check()
	case "container":
		return container.Driver(Image()), container.Check(Image())
	default:
		return nil, fmt.Errorf("%s is %q; set it to namespace or container", driverEnv, name)
	}
}

// Image names the image that "make image" built.
func Image() string {
	if image := os.Getenv(imageEnv); image != "" {
		return image
	}
	return "bricklayer"
}

// Need returns the driver, or ends the test: as a failure if the driver was
// asked for by name or CI=true, and otherwise as a skip.
func Need(t testing.TB) host.Driver {
	t.Helper()
	driver, err := Chosen()
	switch {
	case err == nil:
	case os.Getenv(driverEnv) != "" || os.Getenv("CI") == "true":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
	return driver
}

// NeedNamespaces skips a test that changes its hosts' systems, as no container can.
func NeedNamespaces(t testing.TB) {
	t.Helper()
	if os.Getenv(driverEnv) == "container" {
		t.Skip("a container has its image's programs")
	}
}
