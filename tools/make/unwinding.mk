JUDGE_OBJECTS := $(BUILD)/objects/tests/judge
JUDGES := $(addprefix $(BUILD)/judge/,single_step single_step-checked compare_rules)
# kernel/walk/ as host code, and what it stands on.
HOST_WALK := bpf_walk maple_tree space
SINGLE_STEP := single_step shadow verdicts walk $(HOST_WALK)

# BPF code reads its memory as any type, and includes the generated lists.
HOST_WALK_FLAGS := -fno-strict-aliasing -I$(BUILD)/generated
$(addsuffix /tests/judge/bpf_walk.o,$(BUILD)/objects $(BUILD)/sanitized) \
	tidy/tests/judge/bpf_walk.c: private COMPILE += $(HOST_WALK_FLAGS)
# The checked judge reads kernel memory as Linux 6.1 must, so that both ways are judged.
$(BUILD)/sanitized/tests/judge/bpf_walk.o: private COMPILE += -DWITHOUT_RDONLY_CAST

$(BUILD)/judge/single_step: $(SINGLE_STEP:%=$(JUDGE_OBJECTS)/%.o) $(BUILD)/libebpfprof.a
	$(call show,LINK) $(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/judge/single_step-checked: $(SINGLE_STEP:%=$(BUILD)/sanitized/tests/judge/%.o) \
	$(BUILD)/libsanitized.a
	$(call show,LINK) $(CC) $(SANITIZE) -o $@ $^ $(LDLIBS)

$(BUILD)/judge/compare_rules: $(JUDGE_OBJECTS)/compare_rules.o $(JUDGE_OBJECTS)/evaluate.o \
	$(BUILD)/libebpfprof.a
	$(call show,LINK) $(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

test-programs: $(JUDGES)

judge: $(JUDGES) ## Check the unwinder at every instruction, for every compiler, level and linker
	@JUDGE_EVERYTHING=1 $(PYTEST) -q tests/e2e/test_judge.py

JUDGED_FOLDERS ?= /usr /opt

judge-files: $(JUDGES) ## Compare our rules with libdw's for every ELF file in JUDGED_FOLDERS
	@find $(JUDGED_FOLDERS) -xdev -type f -size +1 -print0 | $(BUILD)/judge/compare_rules

.PHONY: judge judge-files
