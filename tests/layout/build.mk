# Compares tgt-backend/tgt.h with the source of Debian's tgt.

TEST_TARGETS += test-layout

.PHONY: test-layout
test-layout: ## compare the plugin's view of tgt with Debian's source (TGT_SOURCE names a copy)
	@CC="$(CC)" tests/layout/compare
