/*
 * The program of the CPUs' clocks, verified with only the runtimes' steps that a run needs. A
 * larger one takes over between two ticks, by a tail call from the first.
 */
#pragma once

#include <bpf/libbpf.h>

#include "user/bpf/runtime_set.h"

struct staged_program;

/* Call it before the object is opened. There can be only one at a time. */
int staged_program__new(struct staged_program **out);
/* Call it after the object is closed. */
void staged_program__free(struct staged_program *staged);

/* Has the object's load leave this program's code to us. Attach it after the first load. */
void staged_program__adopt(struct staged_program *staged, const struct bpf_object *object,
			   const struct bpf_program *program);

/* Any thread may call these. They take sets of RUNTIME_BIT(), and loads return a negative errno. */
void staged_program__expect(struct staged_program *staged, unsigned int runtimes);
int staged_program__load_first(struct staged_program *staged);
/* Returns when ticks have these steps. Before the first load, it only expects them. */
int staged_program__add(struct staged_program *staged, unsigned int runtimes);
