$(BUILD)/drivers/%_layout: $(BUILD)/sanitized/tests/drivers/%_layout.o $(BUILD)/libsanitized.a
	$(call show,LINK) $(CC) $(SANITIZE) -o $@ $^ $(LDLIBS)

# Each prints what we take an interpreter's layout to be, for a test to compare with its headers.
LAYOUT_DRIVERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/drivers/*_layout.c))

test-programs: $(LAYOUT_DRIVERS)

test-interpreters: ## Test every version of each runtime, and real applications; takes K (with sudo)
	@tools/install-dependencies interpreters
	+@$(MAKE_FOR_OWNER) all other-architecture $(LAYOUT_DRIVERS) \
		$(addprefix $(BUILD)/drivers/,pprof jit_steps hotspot_steps)
	@tools/for-owner $(BUILD) env EBPFPROF_DEV_EVERY_VERSION=1 $(PYTEST) -q -k '$(K)' \
		tests/e2e/interpreters tests/e2e/runtimes tests/applications

.PHONY: test-interpreters
