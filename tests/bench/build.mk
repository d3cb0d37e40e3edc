# The load generator and the benchmarks. docs/performance.md has the method and the variables.

TEST_PROGRAMS += $(BUILD)/sdload $(BUILD)/bench/cluster

$(BUILD)/sdload: $(call objects,tests/bench/sdload.c tests/bench/latency.c)
	$(LINK) -o $@ $^ -liscsi

$(BUILD)/bench/cluster: $(BUILD)/obj/tests/bench/cluster.o $(BUILD)/libharness.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $< $(HARNESS_LINK)

.PHONY: bench bench-cluster
bench: ## measure one node beside stock tgt (ROWS, STORES, BENCH_SECONDS, BENCH_ROUNDS, BENCH_MIB)
	@$(INSTALL_PACKAGES) build run test
	@$(MAKE) -s $(SUBMAKE_FLAGS) all $(BUILD)/sdload
	@BUILD=$(BUILD) tests/bench/bench

bench-cluster: ## measure failover and repair on three nodes (needs root; PART, BENCH_MIB)
	@$(INSTALL_PACKAGES) build run cluster test
	@$(MAKE) -s $(SUBMAKE_FLAGS) all $(BUILD)/sdload $(BUILD)/bench/cluster
	@$(AS_ROOT) env BENCH_MIB=$(BENCH_MIB) $(PART:%=CK_RUN_CASE=%) $(BUILD)/bench/cluster
