# Tools are built into .tools, which keeps them out of go.mod.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS):$(PATH)

# Folders with a go.mod: their dependencies stay out of ours.
MODULES := . $(patsubst %/go.mod,%,$(wildcard */go.mod))
GENERATED := api/*.pb.go api/openapi.yaml

# The last release. Programs written against it must keep working, and its clusters must upgrade.
RELEASED_COMMIT := 5f7273f0e18b3e20839e5c47f9b740dfb7ed8326
RELEASED := $(TOOLS)/released-$(RELEASED_COMMIT)

.PHONY: build test test-race test-long test-upgrade fuzz chaos chaos-short lint generate check-generated check-compatible

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/...

# These take clusters of processes through their whole lives.
LONG := /internal/test/e2e/(operations|backends|security)$$

test-race: RACE := -race
test test-race:
	@scripts/need $${REDIS_SERVER:-redis-server}
	TEST_SKIPS_NOTHING=1 go test $(RACE) -count=1 $$(go list ./... | grep -Ev '$(LONG)|/internal/test/e2e/upgrade$$')

test-long:
	@scripts/need $${REDIS_SERVER:-redis-server}
	TEST_SKIPS_NOTHING=1 go test -race -count=1 $$(go list ./... | grep -E '$(LONG)')

# The test builds both versions, which is slow until Go has them in its cache.
test-upgrade: $(RELEASED)
	@scripts/need $${REDIS_SERVER:-redis-server}
	TEST_SKIPS_NOTHING=1 RELEASED_SOURCE=$(RELEASED) go test -race -count=1 -timeout 30m ./internal/test/e2e/upgrade

FUZZTIME ?= 30s
fuzz:
	@set -e; git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file target; do \
		echo "$${target#func }"; go test -run '^$$' -fuzz "^$${target#func }\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x "./$$(dirname $$file)"; \
	done

# Pass other flags in CHAOS, such as CHAOS="--seed 7 --only partition".
chaos: build
	@scripts/need $${REDIS_SERVER:-redis-server}
	bin/shardwarden-chaos --faults 500 --report bin/chaos.html $(CHAOS)

# Each seed injects every kind of fault once.
chaos-short: build
	@scripts/need $${REDIS_SERVER:-redis-server}
	set -e; for seed in 1 2; do bin/shardwarden-chaos --seed $$seed --report bin/chaos-$$seed.html; done

lint: $(TOOLS)/golangci-lint $(TOOLS)/buf
	set -e; for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run); done
	buf lint

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc
	buf generate

check-generated:
	@before=$$(cksum $(GENERATED)); $(MAKE) --no-print-directory generate; \
	[ "$$before" = "$$(cksum $(GENERATED))" ] || { echo "Generated code was out of date; commit what make generate writes."; exit 1; }
	go mod tidy -diff

check-compatible: $(RELEASED) $(TOOLS)/apidiff $(TOOLS)/buf
	scripts/check-go-api $(RELEASED)
	buf breaking --against $(RELEASED)

# The folder gets its name only once it is whole.
$(RELEASED):
	@git cat-file -e $(RELEASED_COMMIT) || { echo "This needs the released commit. In a shallow clone, run git fetch --unshallow."; exit 1; }
	rm -rf $@.part && mkdir -p $@.part
	git archive $(RELEASED_COMMIT) | tar -x -C $@.part
	mv $@.part $@

$(TOOLS)/apidiff:
	GOBIN=$(TOOLS) go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
$(TOOLS)/buf:
	GOBIN=$(TOOLS) go install github.com/bufbuild/buf/cmd/buf@v1.75.0
$(TOOLS)/protoc-gen-go:
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
$(TOOLS)/protoc-gen-go-grpc:
	GOBIN=$(TOOLS) go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

-include */targets.mk
