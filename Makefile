MODULE := github.com/bricklayer-storage/bricklayer
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

LINT_VERSION := v2.15.0
GOLANGCI ?= .cache/golangci-lint-$(LINT_VERSION)/golangci-lint

# How many scenarios run at once. They mostly wait, so more than the processors.
E2E_PARALLEL ?= 6
# The same for e2e-race, whose daemons are several times slower.
RACE_PARALLEL ?= 4
# The crash sweeps that take minutes each. Only make crash runs them.
LONG_SWEEPS := (Replacement|Removal|Subvolume)Outlasts?ACrashAtEachStep
# More flags for go test, such as TESTFLAGS='-v -run Heal'.
TESTFLAGS ?=
# A pattern that narrows the scenarios of e2e-debian13 and e2e-docker, and none of their other tests.
SCENARIOS ?=

# The image's name, and its base. With no BASE, one is made from Debian's packages.
IMAGE ?= bricklayer
BASE ?=

# For make chaos: the seeds (7, 1-10 or 2,5,8), how long each injects faults, the
# peers (3 or 5; 0 is 3 for odd seeds and 5 for even ones), and the runs at once.
# MULTIPLEX=on or off overrides the pool's default, and KEEP_LOGS=1 keeps the logs
# of runs that pass. WORKLOAD is creates, mixed or shared, and FAULTS is all,
# no-power-cut or a list such as kill,freeze. docs/design/testing.md has their defaults.
SEED ?= 1
FOR ?= 90s
PEERS ?= 0
CHAOS_PARALLEL ?= 2

# For make bench: the rows, with commas between (all if empty), and the share of
# each count to run. docs/design/performance.md lists the rows.
ROWS ?=
PERCENT ?= 100
# For make bench-simulated: other counts, such as SIMULATE='-peers 10 -volumes 2000'.
SIMULATE ?=

# The same static programs everywhere, and no need for a C compiler.
export CGO_ENABLED ?= 0

# Where the tests find the programs.
TESTED := bin
STAMP = -ldflags '-X $(MODULE)/internal/version.release=$(VERSION)'

# Tests and the demo are built as the user, and run as root.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
AS_ROOT = $(SUDO) env "PATH=$(PATH):/usr/sbin:/sbin" "CI=$(CI)" "TMPDIR=$(or $(TMPDIR),/tmp)" "BRICKLAYER_BIN=$(CURDIR)/$(TESTED)"
GO_TEST = scripts/recap go test -count=1 -exec '$(AS_ROOT)' $(TESTFLAGS)
CHOSEN = $(if $(SCENARIOS),-run '$(SCENARIOS)',-skip '$(LONG_SWEEPS)')

.PHONY: bench bench-simulated build e2e-lvm build-crashpoints crash setup demo test unit e2e chaos chaos-short image e2e-docker screenshot lint clean
.PHONY: debian-roots e2e-debian13 last-release e2e-race package e2e-package docker up down
.NOTPARALLEL:

# Writes bin/glusterd2 and bin/glustercli.
build:
	go build $(STAMP) -o bin/ ./cmd/...

# Writes dist/bricklayer_VERSION_ARCH.deb.
package: build
	@scripts/package

# Installs the packages that are missing.
setup:
	@scripts/setup

# Shows a volume made while one of three peers is off, and that peer catching up.
demo:
	@scripts/setup demo
	@$(MAKE) --no-print-directory build
	go build -o .cache/demo ./e2e/demo
	@echo "The demo runs as root: its hosts are namespaces, with loop devices and mounts."
	@$(AS_ROOT) .cache/demo

test: unit e2e-lvm e2e chaos-short

unit: setup .cache/promtool
	$(GO_TEST) -timeout 15m $$(go list ./... | grep -vx -e $(MODULE)/e2e -e $(MODULE)/e2e/chaos -e $(MODULE)/e2e/lvm -e $(MODULE)/e2e/simulated)

e2e: setup .cache/promtool last-release debian-roots build build-crashpoints
	$(GO_TEST) -timeout 40m -parallel $(E2E_PARALLEL) -skip '$(LONG_SWEEPS)' ./e2e

# The scenarios, on hosts that have the programs of Debian 13, and so GlusterFS 11.
e2e-debian13: AS_ROOT += "BRICKLAYER_ROOT=$(shell scripts/debian-root trixie)"
e2e-debian13: setup .cache/promtool last-release debian-roots build build-crashpoints
	$(GO_TEST) -timeout 90m -parallel $(E2E_PARALLEL) $(CHOSEN) ./e2e

# The scenarios, with daemons that have the race detector. It needs a C compiler.
e2e-race: TESTED := .cache/race
e2e-race: setup .cache/promtool last-release debian-roots
	go build $(STAMP) -o $(TESTED)/ ./cmd/glustercli
	CGO_ENABLED=1 go build -race $(STAMP) -o $(TESTED)/ ./cmd/glusterd2
	CGO_ENABLED=1 go build -race -tags crashpoints -o $(TESTED)/glusterd2-crashpoints ./cmd/glusterd2
	$(GO_TEST) -timeout 120m -parallel $(RACE_PARALLEL) -skip '$(LONG_SWEEPS)' ./e2e

# Takes the manual's picture of the status page again.
screenshot: setup build
	$(GO_TEST) -run TheStatusPage ./e2e -args -screenshot $(CURDIR)/docs/status-page.png

e2e-lvm: setup build
	$(GO_TEST) -timeout 15m ./e2e/lvm

# Kills a daemon at each durable step of every operation.
crash: setup build build-crashpoints
	$(GO_TEST) -timeout 60m -parallel $(E2E_PARALLEL) -run 'ACrashAtEachStep' ./e2e

build-crashpoints:
	go build -tags crashpoints -o bin/glusterd2-crashpoints ./cmd/glusterd2

# Builds the release that the upgrade scenarios begin with, once, into .cache.
last-release:
	@scripts/last-release >/dev/null

# Makes a root of whichever of Debian 12 and 13 this machine is not, once, in .cache.
debian-roots:
	@scripts/debian-root bookworm >/dev/null
	@scripts/debian-root trixie >/dev/null

docker:
	@scripts/setup docker
	@$(SUDO) scripts/start-docker

image: build docker
	base=$(or $(BASE),$$($(SUDO) scripts/base-image)) && \
		$(SUDO) docker build --build-arg "BASE=$$base" --tag $(IMAGE) .

# Leaves three peers and a client running, to play with.
up: image
	@BRICKLAYER_IMAGE=$(IMAGE) scripts/playground up

down:
	@scripts/playground down

# The README's commands on clean containers: from the package, and from go install.
e2e-package: package docker
	image=$$($(SUDO) scripts/base-image e2e/install/packages) && \
		go test -count=1 -exec "$(SUDO) env 'PATH=$(PATH)' BRICKLAYER_CLEAN_IMAGE=$$image" $(TESTFLAGS) -timeout 30m -tags docker ./e2e/install

# The manual's Compose steps, the drivers' own tests, and the scenarios.
e2e-docker: AS_ROOT += BRICKLAYER_DRIVER=container "BRICKLAYER_IMAGE=$(IMAGE)"
e2e-docker: setup .cache/promtool last-release image build-crashpoints
	$(GO_TEST) -timeout 20m -p 1 -tags docker ./e2e/compose ./e2e/host/internal/site
	$(GO_TEST) -timeout 60m -parallel $(E2E_PARALLEL) $(CHOSEN) ./e2e

# Races requests and writes under seeded faults, checks the pool, and prints the totals.
chaos: setup build
	$(GO_TEST) -timeout 0 -parallel $(CHAOS_PARALLEL) -v -run UnderFaults ./e2e/chaos \
		-args -seeds $(SEED) -for $(FOR) -peers $(PEERS) -multiplex=$(MULTIPLEX) \
		-workload=$(WORKLOAD) -faults=$(FAULTS) $(if $(KEEP_LOGS),-keep-logs)

# One short run, and the tests that show that each workload's checks can fail. The
# run is of creates, because mixed meets the known faults of docs/design/faults.md.
chaos-short: setup build
	$(GO_TEST) -timeout 15m -parallel 2 ./e2e/chaos -args -workload creates

# Measures Bricklayer beside stock glusterd, and prints the tables. A full run
# ends with the simulated pool.
bench: setup build
	$(GO_TEST) -timeout 0 -v -run '^$$' -bench Targets -benchtime 1x ./e2e/bench -args -rows '$(ROWS)' -percent $(PERCENT)
ifeq ($(ROWS)$(PERCENT),100)
	$(MAKE) bench-simulated
endif

# Measures a pool of 100 daemons with a stand-in for disks, and prints its row.
bench-simulated: setup
	go build -tags simulated -o bin/glusterd2-simulated ./cmd/glusterd2
	$(GO_TEST) -timeout 0 -v -run '^$$' -bench LargePool -benchtime 1x ./e2e/simulated -args $(SIMULATE)

lint: $(GOLANGCI)
	go vet -tags docker ./...
	go vet -tags simulated ./brick
	go vet -tags crashpoints ./internal/crash
	$(GOLANGCI) run --build-tags docker ./...

.cache/promtool:
	@scripts/promtool $@

$(GOLANGCI):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# A Debian root belongs to root, as do the logs of a test run that was killed.
clean:
	rm -rf bin dist
	rm -rf .cache e2e-logs 2>/dev/null || $(SUDO) rm -rf .cache e2e-logs
