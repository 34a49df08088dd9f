# The store tests against servers other than the system's own Redis.
STORES := $(TOOLS)/redis-8/bin/redis-server $(TOOLS)/valkey-9/bin/valkey-server

.PHONY: test-stores

test-stores: $(STORES)
	set -e; for server in $(STORES); do \
		$$server --version; \
		REDIS_SERVER=$$server $(GO_TEST) ./connstate ./internal/store/redisconn ./internal/store/inbox ./internal/service/relay ./internal/store/history ./internal/test/e2e/backends; \
	done

$(TOOLS)/redis-8/bin/redis-server: CONDA_PACKAGE := redis-server=8
$(TOOLS)/valkey-9/bin/valkey-server: CONDA_PACKAGE := valkey-server=9
$(STORES):
	@command -v micromamba >/dev/null || { \
		echo "micromamba is missing. Install it (brew install micromamba), or run this with conda, then try again:"; \
		echo "  conda create -y -p $(abspath $(@D)/..) --override-channels -c conda-forge $(CONDA_PACKAGE)"; exit 1; }
	micromamba create -q -y -p $(abspath $(@D)/..) --override-channels -c conda-forge $(CONDA_PACKAGE)
