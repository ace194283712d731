#include "user/resolve/waker_marks.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#include "user/profile/waker.h"

/* The outermost function of an interrupt: software ones, then those of x86-64 and of arm64. */
static const char *const entries[] = {
	"handle_softirqs*",
	"__do_softirq",
	"asm_sysvec_*",
	"asm_common_interrupt",
	"asm_fred_entry*",
	"*_xen_hypervisor_callback",
	"call_on_irq_stack",
	"do_interrupt_handler",
	"el[01]*_interrupt",
	"el[01]_irq*", /* until Linux 5.13 */
	"*flush_smp_call_function_queue",
	NULL,
};

static const char *const timers[] = { "hrtimer_wakeup", "__hrtimer_run_queues", "call_timer_fn",
				      "run_timer_softirq", NULL };

/* The level of the innermost location that has one of these names, or `depth`. */
static size_t find(const struct profile *profile, const uint32_t *stack, size_t depth,
		   const char *const *patterns)
{
	for (size_t level = 0; level < depth; level++)
		for (const char *const *pattern = patterns; *pattern; pattern++)
			if (!fnmatch(*pattern, profile__location_name(profile, stack[level]), 0))
				return level;
	return depth;
}

static const char *name_interrupt(const struct profile *profile, enum waker_kind kind,
				  const uint32_t *stack, size_t *depth)
{
	size_t entry = find(profile, stack, *depth, entries);

	*depth = entry < *depth ? entry + 1 : 0;
	if (find(profile, stack, *depth, timers) < *depth)
		return "a timer";
	return kind == WAKER_SOFTIRQ ? "a software interrupt" : "an interrupt";
}

void waker_mark__spell(const struct profile *profile, const struct batch_task *task,
		       enum waker_kind kind, const uint32_t *stack, size_t *depth,
		       char out[WAKER_MARK_SIZE])
{
	const char *name = "something unknown";
	bool has_two_names = kind == WAKER_TASK && strcmp(task->process, task->thread) != 0;

	if (kind == WAKER_TASK)
		name = task->process;
	else if (kind == WAKER_OUTSIDE)
		name = "a task outside the PID namespace";
	else if (kind == WAKER_INTERRUPT || kind == WAKER_SOFTIRQ)
		name = name_interrupt(profile, kind, stack, depth);
	if (kind == WAKER_NONE_YET)
		snprintf(out, WAKER_MARK_SIZE, NOT_WOKEN_YET);
	else
		snprintf(out, WAKER_MARK_SIZE, WOKEN_BY "%s%s%s]", name, has_two_names ? "/" : "",
			 has_two_names ? task->thread : "");
}

int waker_mark__add_tags(struct profile *profile, uint32_t labels, const struct batch_task *task)
{
	struct profile_labels tagged = *profile__labels(profile, labels);
	int pid = profile__add_string(profile, WAKER_PID_TAG);
	int tid = profile__add_string(profile, WAKER_TID_TAG);
	const struct profile_tag tags[] = { { (uint32_t)pid, 0, task->pid },
					    { (uint32_t)tid, 0, task->tid } };
	int list = (pid | tid) < 0 ? -ENOMEM : profile__add_tags(profile, tags, 2);

	tagged.tags = (uint32_t)list;
	return list < 0 ? list : profile__add_labels(profile, &tagged);
}
