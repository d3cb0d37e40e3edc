# One Check program for each tests/system/test_*.c. The other files here are the harness.

SYSTEM_PROGRAMS := $(patsubst tests/system/%.c,$(BUILD)/system/%,$(wildcard tests/system/test_*.c))
HARNESS := $(BUILD)/libharness.a
HARNESS_LINK = $(HARNESS) -liscsi -ljansson -lisal -lpthread $(shell pkg-config --libs check)

$(HARNESS): $(call objects,$(filter-out tests/system/test_%,$(wildcard tests/system/*.c)))

$(BUILD)/system/test_%: $(BUILD)/obj/tests/system/test_%.o $(HARNESS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o $(CORE_LIB),$^) $(HARNESS_LINK)

$(BUILD)/system/test_socket: $(CORE_LIB)
$(BUILD)/system/test_volumes: | $(BUILD)/sdload
