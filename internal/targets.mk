.PHONY: test-memory

# Without the race detector, which multiplies the memory that these tests measure. They need Linux.
test-memory:
	@$(NEED_REDIS)
	$(GO_TEST) -tags memory -timeout 20m -run TestMemory ./internal/test/e2e/security $(MEMORY)
