#include "tests/judge/verdicts.h"

#include <inttypes.h>
#include <stdio.h>

#include "tests/judge/bpf_walk.h"
#include "unwind_tables/table/rule_text.h"

void verdicts__init(struct verdicts *verdicts, struct space *space)
{
	*verdicts =
		(struct verdicts){ .space = space, .reported = HASHMAP(uint64_t, unsigned int) };
}

static bool is_caller(struct space *space, const struct walk *walk, size_t level,
		      const struct shadow_frame *expected)
{
	uint64_t pc = walk->callers[level].pc;

	if (walk->way != WALK_AS_IN_KERNEL)
		return pc == expected->pc && walk->callers[level].sp == expected->sp;
	return (expected->kind != SHADOW_INTERRUPTED &&
		pc - 1 == bpf_walk__address(space, expected->pc - 1)) ||
	       (expected->kind != SHADOW_CALLED &&
		pc - 1 == bpf_walk__address(space, expected->pc));
}

static enum verdict compare(struct space *space, const struct walk *walk,
			    const struct shadow_frame *expected)
{
	for (size_t i = 0; i < walk->depth; i++, expected = expected->caller) {
		if (!expected || !is_caller(space, walk, i, expected))
			return VERDICT_WRONG;
	}
	if (walk->end == WALK_AT_ROOT)
		return expected ? VERDICT_WRONG : VERDICT_WHOLE;
	return walk->end == WALK_MARKED ? VERDICT_MARKED : VERDICT_WHOLE;
}

static void print_address(struct space *space, uint64_t address, bool with_rule)
{
	uint64_t offset;
	const struct binary *binary = space__find(space, address, &offset);

	if (!binary) {
		printf(" %#" PRIx64, address);
		return;
	}
	printf(" %s+%#" PRIx64, basename(binary->path), offset);
	if (with_rule) {
		printf(": ");
		unwind_rule__print(unwind_table__lookup(binary->table, offset),
				   unwind_table__machine(binary->table), stdout);
	}
}

static bool is_first_report(struct verdicts *verdicts, uint64_t address, enum verdict verdict)
{
	unsigned int *reported = hashmap__insert(&verdicts->reported, &address, NULL);

	if (!reported || (*reported & 1U << verdict))
		return false;
	*reported |= 1U << verdict;
	return true;
}

static void record(struct verdicts *verdicts, enum verdict verdict, const struct suspect *suspect)
{
	const struct walk *walk = &suspect->walk;
	/* A marked walk is the fault of the frame at which it stopped. */
	uint64_t blamed = verdict == VERDICT_MARKED && walk->depth
				  ? walk->callers[walk->depth - 1].pc - 1
				  : suspect->pc;

	verdicts->counts[verdict]++;
	if (verdict == VERDICT_WHOLE || !is_first_report(verdicts, blamed, verdict))
		return;
	printf("%s at", verdict == VERDICT_WRONG ? "wrong" : "marked");
	print_address(verdicts->space, blamed, true);
	if (verdict == VERDICT_WRONG) {
		printf("\n  walked%s:", walk->way == WALK_AS_IN_KERNEL ? " as in the kernel" : "");
		for (size_t i = 0; i < walk->depth; i++)
			print_address(verdicts->space, walk->callers[i].pc, false);
		printf("\n  true:  ");
		for (const struct shadow_frame *at = suspect->expected; at; at = at->caller)
			print_address(verdicts->space, at->pc, false);
	}
	putchar('\n');
}

void verdicts__settle(struct verdicts *verdicts, struct suspects *suspects,
		      const struct shadow_frame *target)
{
	for (size_t i = 0; i < suspects->count; i++) {
		const struct suspect *suspect = &suspects->items[i];

		record(verdicts,
		       target ? compare(verdicts->space, &suspect->walk, target) : VERDICT_WRONG,
		       suspect);
	}
	suspects->count = 0;
}

void verdicts__judge(struct verdicts *verdicts, struct suspects *suspects,
		     const struct registers *registers, const struct shadow_frame *top)
{
	verdicts->steps++;
	suspects->steps++;
	if (suspects->count && suspects->steps - suspects->items[0].step > VERDICTS_SWITCH_WINDOW)
		verdicts__settle(verdicts, suspects, NULL);
	for (enum walk_way way = 0; way < WALK_WAYS; way++) {
		struct suspect *suspect = &suspects->items[suspects->count];
		enum verdict verdict;

		suspect->step = suspects->steps;
		suspect->pc = registers->pc;
		suspect->expected = top;
		walk__take(&suspect->walk, verdicts->space, registers, way);
		verdict = compare(verdicts->space, &suspect->walk, top);
		if (verdict == VERDICT_WRONG)
			suspects->count++;
		else
			record(verdicts, verdict, suspect);
	}
}
