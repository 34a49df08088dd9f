.PHONY: test-deploy dist

# The test of the archives compiles for other platforms, which is slow until Go has that in its cache.
test-deploy:
	@scripts/need $${REDIS_SERVER:-redis-server}
	@scripts/need systemd-analyze systemd
	@deploy/get-tools $(TOOLS)
	cd deploy && TEST_SKIPS_NOTHING=1 go test -race -count=1 -timeout 30m ./...

# VERSION and PLATFORMS override the defaults: make dist PLATFORMS=linux/amd64
dist:
	@scripts/dist
