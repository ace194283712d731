/* --spawn-sites: follows who starts each thread and task. See kernel/abi/spawns.h. */
#pragma once

#include "user/bpf/programs.h"

struct binaries;
struct prober;
struct processes;
struct spawn_chain;
struct spawns;

/* Before the load: chooses the programs and sizes their maps. */
void spawns__configure(struct programs *programs, const struct programs_config *config);

/* Follows spawns from now on. Logs why it fails. If *out is set, stop and free it even so. */
int spawns__start(struct programs *programs, struct binaries *binaries, struct processes *processes,
		  size_t budget, struct spawns **out);

/* These three take NULL. After the first, the targets pay nothing more. */
void spawns__stop(struct spawns *spawns);
bool spawns__stop_threads(struct spawns *spawns); /* false if one is abandoned */
void spawns__free(struct spawns *spawns);

/* It wants to hear of mappings and forks. NULL if no runtime is read, or for NULL. */
struct prober *spawns__prober(const struct spawns *spawns);

/* The rest run one at a time, on any thread. This one takes a RECORD_SPAWN. */
void spawns__add(struct spawns *spawns, const struct sample_record *record);

/* See spawn_stacks__join. */
const struct sample_record *spawns__join(struct spawns *spawns, const struct sample_record *sample,
					 const struct spawn_chain *chain);

/* Call about once a second, just after reading the ring: forgets the stacks of ended work. */
void spawns__tidy(struct spawns *spawns);

void spawns__each_stack(const struct spawns *spawns,
			void (*visit)(void *context, const struct sample_record *record),
			void *context);
