$(BUILD)/sdstored: $(call objects,store/node/main.c) $(STORE)
	$(LINK) -o $@ $< $(STORE_LINK)

all: $(BUILD)/sdstored
