# The load generator and the benchmarks. docs/performance.md has the method and the variables.

TEST_PROGRAMS += $(BUILD)/sdload

$(BUILD)/sdload: $(call objects,tests/bench/sdload.c tests/bench/latency.c)
	$(LINK) -o $@ $^ -liscsi

.PHONY: bench
bench: ## measure one node beside stock tgt (ROWS, STORES, BENCH_SECONDS, BENCH_ROUNDS, BENCH_MIB)
	@$(INSTALL_PACKAGES) build run test
	@$(MAKE) -s $(SUBMAKE_FLAGS) all $(BUILD)/sdload
	@BUILD=$(BUILD) tests/bench/bench
