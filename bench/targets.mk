.PHONY: bench bench-failover bench-steady

bench: build
	@scripts/need $${REDIS_SERVER:-redis-server}
	go test -run '^$$' -bench Stateless -count 5 ./client
	cd bench && go run . checks

# Set ETCD to the path of an etcd to measure it in the same run.
bench-failover: build
	@scripts/need $${REDIS_SERVER:-redis-server}
	cd bench && go run . failover $(if $(ETCD),--etcd $(abspath $(ETCD)))

bench-steady: build
	@scripts/need $${REDIS_SERVER:-redis-server}
	cd bench && go run . steady
