# The simulator: the real code of libcore on a fake io/. docs/simulator.md is its manual.

SIM := $(BUILD)/sdsim

$(SIM): $(call objects,$(wildcard tests/sim/*.c tests/sim/*/*.c)) $(CORE_LIB)
	$(LINK) -o $@ $^ $(CORE_LIBS)

ifeq ($(SANITIZE),1)
SIM_QUICK := engine:150 engine-sweep:3
else
SIM_QUICK := engine:600 engine-sweep:6
endif

TEST_PROGRAMS += $(SIM)

.PHONY: test-sim
test-sim: $(SIM) ## run a few hundred seeds and the scenarios in the simulator
	$(SIM) $(SIM_QUICK)
