$(BUILD)/survey/%: $(BUILD)/objects/tests/survey/%.o $(BUILD)/libebpfprof.a
	$(call show,LINK) $(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

test-programs: $(BUILD)/survey/hide_cfi $(BUILD)/survey/go_frames
