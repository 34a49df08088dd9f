.PHONY: test-install

test-install:
	scripts/check-install
