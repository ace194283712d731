# kernel/all_events.h and kernel/all_runtimes.h include each file of that folder, so that a new one
# is compiled in by being there. They are written only when the list changes.
BPF_LISTS := $(BUILD)/generated/kernel/all_events.h $(BUILD)/generated/kernel/all_runtimes.h
bpf_list = printf '\#include "%s"\n' $(sort $(wildcard $(1)/*.h))
COMPILE_BPF += -I$(BUILD)/generated

$(BPF_LISTS): $(BUILD)/generated/kernel/all_%.h: kernel/%
	@mkdir -p $(@D); $(call bpf_list,$<) | cmp -s - $@ || $(call bpf_list,$<) > $@

$(SKELETONS:.skel.h=.bpf.o): $(BPF_LISTS)

# The baseline's global functions take addresses: see kernel/compat/walker_maps.h.
$(BUILD)/generated/kernel/profiler_5_10.bpf.o: kernel/profiler_5_10.bpf.c \
		kernel/compat/pass_by_address.awk
	$(call show,BPF) $(CLANG) $(COMPILE_BPF) -E -frewrite-includes -MMD -MP -MT $@ \
		-MF $(@:.o=.d) -o $(@:.o=.whole.c) $< && \
		awk -f kernel/compat/pass_by_address.awk $(@:.o=.whole.c) > $(@:.o=.c) && \
		$(CLANG) $(COMPILE_BPF) -c -o $@ $(@:.o=.c)
