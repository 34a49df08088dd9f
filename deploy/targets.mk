.PHONY: test-deploy dist

test-deploy:
	@scripts/need $${REDIS_SERVER:-redis-server}
	@scripts/need systemd-analyze systemd
	@deploy/get-tools $(TOOLS)
	cd deploy && TEST_SKIPS_NOTHING=1 go test -race -count=1 ./...

# VERSION and PLATFORMS override the defaults: make dist PLATFORMS=linux/amd64
dist:
	@scripts/dist
