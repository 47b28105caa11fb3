# `make test` needs Go and Node. `make lab` also needs root, Docker, netplan and Chromium.

export CGO_ENABLED = 0
export PATH := $(PATH):$(CURDIR)/bin/conda/bin

GOLANGCI_LINT_VERSION = v2.12.2
GOLANGCI_LINT ?= bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
# The linter's cache holds file paths, so one that other checkouts share reports on their files.
export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache

.PHONY: build dist test race race-build mixed controller lab vm bench soak fuzz campaign simulate mutate lint generate check-generated

build:
	go build -o bin/holdfast ./cmd/holdfast

VERSION ?= $(shell git describe --tags --always --dirty)
dist:
	rm -rf dist
	packaging/dist '$(VERSION)' dist

test: node_modules
	go test -timeout 12m ./...
	npm test

# The detector needs cgo, which also compiles a SQLite in C that nothing uses: hence -O0. The SQLite that we do use is spared
# its pointer checks, but stays instrumented: with -race=false there, other packages' atomics go unseen and read as races.
race race-build: export CGO_ENABLED = 1
race race-build: export CGO_CFLAGS = -O0
race race-build: export GOFLAGS := $(shell go env GOFLAGS) -gcflags=modernc.org/...=-d=checkptr=0

# The packages left out are pure, and start no goroutine.
race:
	go test -race -timeout 20m $$(go list ./... | grep -Ev '/(failover/engine|failover/simulation|ipam/address|ipam/netplan.*)$$')

race-build:
	go build -race -o /dev/null ./cmd/holdfast

# Runs the last release and this tree in one cluster. It builds the release from git's history,
# unless HOLDFAST_RELEASED names a binary of it.
RELEASE ?= fa0b332b6e8e3993dce3a8705dfd00f430e9ccd0
WITH_RELEASE = set -e; dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; chmod 755 "$$dir"; \
	if [ -z "$$HOLDFAST_RELEASED" ]; then \
		git archive --output "$$dir/source.tar" $(RELEASE); \
		tar -xf "$$dir/source.tar" -C "$$dir"; \
		export HOLDFAST_RELEASED="$$dir/holdfast"; \
		go build -C "$$dir" -o "$$HOLDFAST_RELEASED" ./cmd/holdfast; \
	fi
mixed:
	@$(WITH_RELEASE); go test -tags mixed -count=1 -timeout 10m ./e2e/mixed

# Takes a real ioFog Controller through its life. The lab's engines reach no registry, so they load IMAGE from
# ARCHIVE, which by default is saved from your own Docker.
controller:
	@test -n '$(IMAGE)' || { echo 'Name the image: make controller IMAGE=ghcr.io/eclipse-iofog/controller:3.8.0'; exit 2; }
	@$(WITH_RELEASE); archive='$(abspath $(ARCHIVE))'; \
	[ -n "$$archive" ] || { archive="$$dir/image.tar"; docker save --output "$$archive" '$(IMAGE)'; }; \
	go test -tags lab -count=1 -timeout 40m -v -run '^TestRealController$(ONLY)' ./e2e/lab \
		-controller-image '$(IMAGE)' -controller-archive "$$archive"

lab: node_modules
	e2e/lab/check-machine
	go test -tags lab -count=1 -p 3 -timeout 25m -run '^TestLab' $$(grep -rl --include='*_test.go' '^func TestLab' ./e2e ./backend ./cmd ./graph | xargs dirname | sort -u)
	npm run test:browser

vm:
	e2e/lab/check-machine vm
	[ -e bin/debian.tar ] || e2e/lab/vm/debian bin/debian.tar
	go test -tags lab -count=1 -timeout 40m -v ./e2e/lab/vm -debian $(CURDIR)/bin/debian.tar

bench:
	e2e/lab/check-machine bench
	go test -tags bench -count=1 -timeout 2h -v -run '^TestBench$(ONLY)' ./e2e/bench

SOAK ?= 10m
PAUSE ?= 0s
soak:
	go test -tags bench -count=1 -timeout 24h -v -run '^TestSoak$$' ./e2e/bench -soak $(SOAK) -pause $(PAUSE)

FUZZTIME ?= 30s
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz\w*' backend cmd graph | while IFS=': ' read -r file _ target; do \
		echo "== $$target in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "./$${file%/*}" || exit; \
	done

ROUNDS ?= 100
campaign:
	e2e/lab/check-machine
	go test -tags lab -count=1 -timeout 6h -v -run '^TestCampaign$$' ./e2e/lab/outages -rounds $(ROUNDS) -seed $(SEED)

SEED ?= 0
SEEDS ?= 1000000
simulate:
	GOGC=400 go test -count=1 -timeout 24h -v -run '^TestSimulation$$' ./backend/failover/simulation -seed $(SEED) -seeds $(SEEDS)

mutate:
	go test -tags mutants -count=1 -timeout 24h -v -run '^TestMutants$$' ./backend/failover/simulation -only '$(ONLY)'

lint: $(GOLANGCI_LINT) node_modules
	$(GOLANGCI_LINT) run
	@if grep -rn --include='*.go' 'map\[bool\]' backend cmd e2e graph; then echo "Write an if in the place of a map[bool]."; exit 1; fi
	npm run lint
	npm run typecheck

generate: node_modules
	go generate ./graph
	npm run build
	go test ./cmd/holdfast ./e2e/api -run '^TestTheReference' -update

check-generated: generate
	go mod tidy
	@test -z "$$(git status --porcelain)" || { git status --short; echo "Generated files are out of date: run make generate and go mod tidy, then commit."; exit 1; }

node_modules: package-lock.json
	npm ci
	@touch $@

bin/golangci-lint-$(GOLANGCI_LINT_VERSION):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@
