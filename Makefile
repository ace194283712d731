VERSION := 0.1.0
BUILD ?= build
CLANG ?= $(firstword $(shell command -v clang-16 clang))
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin" command -v bpftool))
BPF_ARCH := x86

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
INCLUDES := -I. -I$(BUILD)/generated -D_GNU_SOURCE -DEBPFPROF_VERSION='"$(VERSION)"'
COMPILE := -std=gnu11 -pthread -MMD -MP $(WARNINGS) $(INCLUDES)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
LDLIBS := -Wl,--as-needed -lbpf -ldw -lelf -liberty -lprotobuf-c -lz -llzma -lzstd -ljansson \
	-lcap -lZydis -lcurl -lm -pthread

PROTOS := $(wildcard user/*/*.proto)
PROTO_SOURCES := $(PROTOS:%.proto=$(BUILD)/generated/%.pb-c.c)
SKELETONS := $(patsubst %.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard kernel/*.bpf.c))
GENERATED := $(PROTO_SOURCES) $(SKELETONS)
SOURCES := $(filter-out user/cli/main.c,$(wildcard base/*.c unwind_tables/*.c user/*/*.c))
OBJECTS := $(SOURCES:.c=.o) $(PROTOS:.proto=.pb-c.o)

all: $(if $(wildcard user/cli/main.c),$(BUILD)/ebpfprof,$(BUILD)/libebpfprof.a) ## Build the profiler

$(BUILD)/ebpfprof: $(BUILD)/objects/user/cli/main.o $(BUILD)/libebpfprof.a
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

# $(1): folder for the objects, $(2): archive, $(3): compiler and flags
define variant
$(BUILD)/$(1)/%.o: %.c | $(GENERATED)
	@mkdir -p $$(@D)
	$(3) $$(COMPILE) -c -o $$@ $$<
$(BUILD)/$(1)/%.o: $(BUILD)/generated/%.c | $(GENERATED)
	@mkdir -p $$(@D)
	$(3) $$(COMPILE) -c -o $$@ $$<
$(BUILD)/$(2): $(addprefix $(BUILD)/$(1)/,$(OBJECTS))
	@rm -f $$@
	@$(AR) rcs $$@ $$^
endef
$(eval $(call variant,objects,libebpfprof.a,$(CC) $(CFLAGS)))
$(eval $(call variant,sanitized,libsanitized.a,$(CC) $(SANITIZE)))
$(eval $(call variant,fuzzed,libfuzzed.a,$(CLANG) $(SANITIZE) -fsanitize=fuzzer-no-link))

$(BUILD)/tests/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/libsanitized.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/fuzz/%: $(BUILD)/fuzzed/tests/fuzz/%.o $(BUILD)/libfuzzed.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(BUILD)/generated/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) -target bpf -mcpu=v3 -O2 -g -std=gnu11 -MMD -MP $(WARNINGS) -I. \
		-D__TARGET_ARCH_$(BPF_ARCH) -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/generated/%.skel.h: $(BUILD)/generated/%.bpf.o
	$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $(notdir $*)_bpf > $@

clean: ## Remove what was built
	rm -rf $(BUILD)

-include $(wildcard mk/*.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
