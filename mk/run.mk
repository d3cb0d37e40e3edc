# Trying sdstore from a checkout.

.PHONY: run run-cluster

run: ## serve a 1 GiB volume from ./run on 127.0.0.1 (PORT, RUN_DIR)
	@$(INSTALL_PACKAGES) build run
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@BUILD=$(BUILD) exec scripts/run

run-cluster: ## serve it from three nodes in network namespaces, from ./run-cluster (needs root)
	@$(INSTALL_PACKAGES) build run cluster
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@exec $(AS_ROOT) env BUILD=$(BUILD) scripts/run-cluster "$${RUN_DIR:-run-cluster}"
