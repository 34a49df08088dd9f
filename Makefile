# Tools are built into .tools, which keeps them out of go.mod.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS):$(PATH)

# Folders with a go.mod: their dependencies stay out of ours.
MODULES := . $(patsubst %/go.mod,%,$(wildcard */go.mod))
GENERATED := api/*.pb.go api/openapi.yaml

.PHONY: build test test-long fuzz chaos chaos-short lint generate check-generated

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/...

# These take clusters of processes through their whole lives.
LONG := /internal/e2e/(operations|backends|security)$$

test:
	@scripts/need $${REDIS_SERVER:-redis-server}
	TEST_SKIPS_NOTHING=1 go test -race -count=1 $$(go list ./... | grep -Ev '$(LONG)')

test-long:
	@scripts/need $${REDIS_SERVER:-redis-server}
	TEST_SKIPS_NOTHING=1 go test -race -count=1 $$(go list ./... | grep -E '$(LONG)')

FUZZTIME ?= 30s
fuzz:
	@set -e; git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file target; do \
		echo "$${target#func }"; go test -run '^$$' -fuzz "^$${target#func }\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x "./$$(dirname $$file)"; \
	done

# Pass other flags in CHAOS, such as CHAOS="--seed 7 --only partition".
chaos: build
	@scripts/need $${REDIS_SERVER:-redis-server}
	bin/shardwarden-chaos --faults 230 --report bin/chaos.html $(CHAOS)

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

$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
$(TOOLS)/buf:
	GOBIN=$(TOOLS) go install github.com/bufbuild/buf/cmd/buf@v1.75.0
$(TOOLS)/protoc-gen-go:
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
$(TOOLS)/protoc-gen-go-grpc:
	GOBIN=$(TOOLS) go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

-include */targets.mk
