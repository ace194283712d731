#include "user/bpf/staged_program.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ledger.h"
#include "base/log.h"
#include "base/macros.h"
#include "user/bpf/object.h"
#include "user/bpf/program_code.h"

/* What the verifier holds while it checks the program with every step. */
#define VERIFIER_BYTES (20 * MIB)

/* It ends a bpf_loop, and is WALK_DONE: a step that gives no reason leaves its stack marked. */
#define STOP 1

#define IF_NATIVE(code) 0
#define IF_OWN(code) 0
#define IF_INTERPRETER(code) RUNTIME_BIT(RUNTIME_##code)
#define OR_IF_INTERPRETER(code, name, stepper) | IF_##stepper(code)
#define INTERPRETERS (0 FOR_EACH_RUNTIME(OR_IF_INTERPRETER))

#define PART_OF_RUNTIME(code, name, stepper) \
	{ { #name "__step", STOP }, RUNTIME_BIT(RUNTIME_##code) },

/* Walks reach a part only by an entry that user space writes after it has added the runtime. */
static const struct part {
	struct function_stub stub;
	unsigned int users;
} parts[] = { { { "interpreter__turn", STOP }, INTERPRETERS },
	      { { "interpreter__recall", false }, INTERPRETERS },
	      { { "interpreter_jit__", false }, INTERPRETERS },
	      { { "walker__meet_interpreter", 0 }, INTERPRETERS },
	      FOR_EACH_RUNTIME(PART_OF_RUNTIME) };

struct staged_program {
	int handler, slot_fd;
	const struct bpf_object *object;
	const struct bpf_program *program;
	struct program_code *code;
	atomic_uint expected;
	atomic_uint loaded;   /* with the bit of RUNTIME_NONE, once anything is */
	pthread_mutex_t lock; /* for loading */
};

/* libbpf calls this for each perf_event program, just before it would load it. */
static int swap_for_stand_in(struct bpf_program *program, struct bpf_prog_load_opts *options,
			     long cookie)
{
	struct staged_program *staged = (struct staged_program *)cookie;
	struct bpf_insn return_0[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int err;

	if (program != staged->program)
		return 0;
	err = program_code__copy(program, bpf_object__btf(staged->object), options, &staged->code);
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return err ?: bpf_program__set_insns(program, return_0, ARRAY_SIZE(return_0));
}

int staged_program__new(struct staged_program **out)
{
	struct staged_program *staged = calloc(1, sizeof(*staged));
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)staged,
		    .prog_prepare_load_fn = swap_for_stand_in);
	int handler;

	if (!staged)
		return -ENOMEM;
	handler = libbpf_register_prog_handler("perf_event", BPF_PROG_TYPE_PERF_EVENT, 0, &options);
	if (handler < 0) {
		free(staged);
		return handler;
	}
	staged->handler = handler;
	staged->slot_fd = -1;
	pthread_mutex_init(&staged->lock, NULL);
	*out = staged;
	return 0;
}

void staged_program__free(struct staged_program *staged)
{
	if (!staged)
		return;
	libbpf_unregister_prog_handler(staged->handler);
	if (staged->slot_fd >= 0)
		close(staged->slot_fd);
	program_code__free(staged->code);
	free(staged);
}

void staged_program__adopt(struct staged_program *staged, const struct bpf_object *object,
			   const struct bpf_program *program)
{
	staged->object = object;
	staged->program = program;
}

void staged_program__expect(struct staged_program *staged, unsigned int runtimes)
{
	staged->expected |= runtimes;
}

static void log_load(const struct staged_program *staged, int fd, unsigned int runtimes,
		     uint64_t time)
{
	char names[RUNTIME_COUNT * 16] = "";

#define X(code, name, stepper)                      \
	if (runtimes & RUNTIME_BIT(RUNTIME_##code)) \
		snprintf(names + strlen(names), sizeof(names) - strlen(names), " " #name);
	FOR_EACH_RUNTIME(X)
#undef X
	log_debug("verifier: %s %lu instructions in %.0f ms, with the runtimes:%s",
		  bpf_program__name(staged->program), object__verified_count(fd),
		  (double)time / MILLISECOND, names);
}

/* The first program begins with a tail call, which does nothing while the slot is empty. */
static int verify(const struct staged_program *staged, const struct function_stub *stubs,
		  size_t stub_count)
{
	const struct bpf_insn tail_call[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_6, .src_reg = BPF_REG_1 },
		{ .code = BPF_LD | BPF_IMM | BPF_DW,
		  .dst_reg = BPF_REG_2,
		  .src_reg = BPF_PSEUDO_MAP_FD,
		  .imm = staged->slot_fd },
		{},
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_6 },
	};
	const struct code_changes changes = { tail_call, staged->loaded ? 0 : ARRAY_SIZE(tail_call),
					      stubs, stub_count };
	int fd;

	ledger__add(ACCOUNT_PROGRAM, VERIFIER_BYTES);
	fd = program_code__load(staged->code, &changes);
	ledger__give_back(ACCOUNT_PROGRAM, VERIFIER_BYTES);
	return fd;
}

/* The first program takes the stand-in's descriptor, and later ones the slot. */
static int install(const struct staged_program *staged, int fd)
{
	uint32_t key = 0;

	if (staged->loaded)
		return bpf_map_update_elem(staged->slot_fd, &key, &fd, BPF_ANY);
	return dup3(fd, bpf_program__fd(staged->program), O_CLOEXEC) < 0 ? -errno : 0;
}

static int load(struct staged_program *staged)
{
	unsigned int wanted = staged->expected, absent = 0;
	struct function_stub stubs[ARRAY_SIZE(parts)];
	uint64_t start = clock__monotonic();
	size_t count = 0;
	int fd, err;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i].users & wanted || !program_code__has(staged->code, &parts[i].stub))
			continue;
		stubs[count++] = parts[i].stub;
		absent |= parts[i].users;
	}
	fd = verify(staged, stubs, count);
	if (fd < 0)
		return fd;
	err = install(staged, fd);
	if (!err)
		staged->loaded = ~absent;
	log_load(staged, fd, wanted, clock__monotonic() - start);
	close(fd);
	return err;
}

int staged_program__load_first(struct staged_program *staged)
{
	int err;

	pthread_mutex_lock(&staged->lock);
	staged->slot_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "staged", sizeof(uint32_t),
					 sizeof(uint32_t), 1, NULL);
	err = staged->slot_fd < 0 ? staged->slot_fd : load(staged);
	pthread_mutex_unlock(&staged->lock);
	return err;
}

int staged_program__add(struct staged_program *staged, unsigned int runtimes)
{
	int err = 0;

	if (!(runtimes & ~staged->loaded))
		return 0;
	staged_program__expect(staged, runtimes);
	pthread_mutex_lock(&staged->lock);
	if (staged->loaded && runtimes & ~staged->loaded)
		err = load(staged);
	pthread_mutex_unlock(&staged->lock);
	return err;
}
