BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,baseline depth depth-fp objects operations server service trap)
BENCH_WORKLOAD = $(call show,CC) $(CC) -O2 $(COMPILE) -o $@ $<

bench: ## Measure the costs in docs/performance.md; ROWS='depth startup' and REPEATS=N narrow it (with sudo)
	@tools/install-dependencies bench
	+@$(MAKE_FOR_OWNER) run-bench

run-bench: all $(BENCH_PROGRAMS) $(BUILD)/drivers/pprof
	@BUILD=$(BUILD) PYTHONPATH=tools $(VENV)/bin/python -m bench $(REPEATS:%=--repeats %) $(ROWS)

$(BUILD)/objects/tools/bench/baseline.o tidy/tools/bench/baseline.c: \
	$(BUILD)/generated/tools/bench/baseline.skel.h

$(BUILD)/bench/baseline: $(BUILD)/objects/tools/bench/baseline.o
	$(call show,LINK) $(CC) $(LDFLAGS) -o $@ $^ -lbpf

$(BUILD)/bench/%-fp: tools/bench/workloads/%.c
	$(BENCH_WORKLOAD) -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer

$(BUILD)/bench/%: tools/bench/workloads/%.c
	$(BENCH_WORKLOAD) -fomit-frame-pointer

$(BUILD)/bench/%: tools/bench/workloads/%.cc
	$(call show,CXX) $(CXX) -O2 -g -o $@ $<

$(addprefix $(BUILD)/bench/,objects operations trap): tools/bench/workloads/repeat.h

.PHONY: bench run-bench
