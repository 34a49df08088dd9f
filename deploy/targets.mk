.PHONY: test-deploy dist

# The tests of the archive and the image build the command as "make build" does, which is slow until Go has that in its cache.
test-deploy:
	@$(NEED_REDIS)
	@scripts/need systemd-analyze systemd
	@deploy/get-tools $(TOOLS)
	cd deploy && $(GO_TEST) -race -timeout 30m ./...

# VERSION and PLATFORMS override the defaults: make dist PLATFORMS=linux/amd64
dist:
	@scripts/dist
