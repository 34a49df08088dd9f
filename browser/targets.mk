.PHONY: lint-console format-console test-console screenshots bench-console

BIOME = cd browser && npx --no -- biome check --config-path . --error-on-warnings ../internal/transport/console/assets api.d.ts

browser/node_modules/.package-lock.json: browser/package-lock.json
	@scripts/need npm
	cd browser && npm ci --ignore-scripts --no-audit --no-fund

lint-console: browser/node_modules/.package-lock.json
	cd browser && npx --no -- openapi-typescript ../api/openapi.yaml --output openapi.d.ts && npx --no -- tsc
	$(BIOME)

format-console: browser/node_modules/.package-lock.json
	$(BIOME) --write

# CHROMIUM names another browser of that family.
test-console screenshots bench-console: export CHROMIUM ?= chromium
NEED_BROWSER = $(NEED_REDIS) && scripts/need "$$CHROMIUM"

test-console:
	@$(NEED_BROWSER)
	cd browser && $(GO_TEST) -race ./...

# Every view in light, in dark and at a phone's width, to look at.
screenshots:
	@$(NEED_BROWSER)
	cd browser && go test -count=1 . -args -screenshots $(CURDIR)/bin/screenshots

bench-console:
	@$(NEED_BROWSER)
	cd browser && go test -run '^$$' -bench . -benchtime 10x .
