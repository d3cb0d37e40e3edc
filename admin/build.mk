$(BUILD)/sdadmin: $(call objects,$(wildcard admin/*.c)) $(STORE)
	$(LINK) -o $@ $(filter %.o,$^) $(STORE_LINK)

all: $(BUILD)/sdadmin
