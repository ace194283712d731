#include "user/runtimes/python/links.h"

#include "base/macros.h"
#include "unwind_tables/machine_code/instruction.h"

/* Of a run of instructions without a branch. Each address is that after an instruction, or 0. */
struct run {
	uint64_t written[UNWIND_REGISTERS];   /* when a register got its value */
	uint64_t published[UNWIND_REGISTERS]; /* when that may have become the current frame */
};

struct scan {
	const struct machine *machine;
	struct python_layout *layout;
	uint64_t address, next; /* of this instruction, and the one after it */
	struct run run;
};

/* The current frame is noted on the loop's own stack. */
static bool may_publish(const struct scan *scan, const struct machine_effect *store)
{
	const uint8_t *registers = scan->machine->slot_registers;

	return store->base == registers[UNWIND_SLOT_SP] || store->base == registers[UNWIND_SLOT_FP];
}

static void add_link(struct scan *scan, const struct machine_effect *store)
{
	uint64_t size = MIN(scan->address - scan->run.published[store->base], UINT8_MAX);
	uint64_t known = MIN(scan->address - scan->run.written[store->reg], size);

	for (size_t i = 0; i < PYTHON_LATE_LINKS && scan->address <= UINT32_MAX; i++) {
		if (scan->layout->late_links[i].store)
			continue;
		scan->layout->late_links[i] = (struct python_late_link){
			.store = (uint32_t)scan->address,
			.late_for = (uint8_t)size,
			.known_for = (uint8_t)known,
			.frame_register = store->base,
			.caller_register = store->reg,
		};
		return;
	}
}

static void write_register(struct scan *scan, unsigned int number)
{
	scan->run.written[number] = scan->next;
	scan->run.published[number] = 0;
}

static void apply(struct scan *scan, const struct machine_effect *effect)
{
	uint64_t *published = scan->run.published;

	if (effect->reg >= UNWIND_REGISTERS)
		return;
	if (effect->operation != MACHINE_STORE) {
		write_register(scan, effect->reg);
	} else if (effect->offset == scan->layout->frame_previous &&
		   effect->base < UNWIND_REGISTERS && published[effect->base] &&
		   published[effect->base] <= scan->address) {
		add_link(scan, effect);
	} else if (!published[effect->reg] && may_publish(scan, effect)) {
		published[effect->reg] = scan->next;
	}
}

void python_links__find(const struct elf_file *elf, struct address_range part,
			struct python_layout *layout)
{
	struct scan scan = { .machine = machine__for(elf->machine), .layout = layout };
	struct machine_instruction instruction;
	struct bytes code;
	size_t size;

	if (!scan.machine || !elf_file__address_of(elf, part.start, &scan.next))
		return;
	code = elf_file__at(elf, scan.next);
	size = MIN(code.size, part.end - part.start);
	for (size_t at = 0; at < size; at += instruction.length) {
		scan.address = scan.next;
		scan.machine->decode(code.data + at, size - at, scan.address, &instruction);
		scan.next += instruction.length;
		if (instruction.flow != MACHINE_NEXT && instruction.flow != MACHINE_NOP) {
			scan.run = (struct run){};
			continue;
		}
		for (int i = 0; i < instruction.effect_count; i++)
			apply(&scan, &instruction.effects[i]);
		for (unsigned int number = 0; number < UNWIND_REGISTERS; number++)
			if (instruction.clobbers >> number & 1)
				write_register(&scan, number);
	}
}
