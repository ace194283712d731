#include "user/events/alloc/places/conventions.h"

#include <elf.h>
#include <string.h>

#define X86_64_REX_B 0x41

/* By the number that an instruction has for it. */
static const uint8_t x86_64_dwarf_numbers[] = {
	0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15
};

/* xor of a register with itself. */
static uint32_t x86_64_zeroes(const uint8_t *code, size_t size)
{
	unsigned int rex = size == 3 && (code[0] & 0xf0) == 0x40 ? *code++ : 0, reg;

	if (size != 2U + !!rex || (code[0] != 0x31 && code[0] != 0x33) || code[1] < 0xc0)
		return 0;
	reg = (code[1] & 7) | (rex & 1) << 3;
	return reg == ((code[1] >> 3 & 7) | (rex & 4) << 1) ? 1U << x86_64_dwarf_numbers[reg] : 0;
}

/*
 * arch/x86/kernel/uprobes.c emulates relative jumps, and since Linux 4.16 the push of a register.
 * It emulates two more, which get no probe from us: a call, where it may leave out the shadow
 * stack, and a nop, which newer kernels rewrite into a call.
 */
static struct instruction_traits x86_64_traits(struct bytes bytes, uint64_t address)
{
	struct instruction_traits traits = { .zeroes = x86_64_zeroes(bytes.data, bytes.size) };
	const uint8_t *code = bytes.data;
	int32_t displacement;

	if ((code[0] & 0xf0) == 0x70)
		traits.condition = PROBE_CONDITIONAL | (code[0] & 15);
	else if (bytes.size == 6 && code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
		traits.condition = PROBE_CONDITIONAL | (code[1] & 15);
	traits.emulated = traits.condition || code[0] == 0xe9 || code[0] == 0xeb ||
			  (code[bytes.size == 2 && code[0] == X86_64_REX_B] & 0xf8) == 0x50;
	if (bytes.size == 6 && code[0] == 0xff && (code[1] == 0x15 || code[1] == 0x25)) {
		memcpy(&displacement, code + 2, sizeof(displacement));
		traits.slot = address + bytes.size + (uint64_t)(int64_t)displacement;
	}
	return traits;
}

static uint8_t x86_64_saved_at(uint8_t reg)
{
	static const uint8_t words[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };

	return words[reg % sizeof(words)];
}

/* arch/arm64/kernel/probes/decode-insn.c simulates what reads or writes the pc. */
static struct instruction_traits arm64_traits(struct bytes bytes, uint64_t address)
{
	uint32_t word = 0;

	(void)address;
	if (bytes.size == sizeof(word))
		memcpy(&word, bytes.data, sizeof(word));
	return (struct instruction_traits){
		.emulated = (word & 0x7c000000) == 0x14000000 || /* b, bl */
			    (word & 0x7c000000) == 0x34000000 || /* cbz, cbnz, tbz, tbnz */
			    (word & 0xff000010) == 0x54000000 || /* b.cond */
			    (word & 0x1f000000) == 0x10000000 || /* adr, adrp */
			    (word & 0xffdffc1f) == 0xd61f0000 || /* br, blr */
			    (word & 0xfffffc1f) == 0xd65f0000,   /* ret */
		.loads_exclusively = (word & 0x3fc00000) == 0x08400000,
		.zeroes = (word & 0x7fffffe0) == 0x52800000 ? 1U << (word & 31) : 0, /* mov #0 */
	};
}

static uint8_t arm64_saved_at(uint8_t reg)
{
	return reg;
}

static const struct conventions x86_64 = {
	.arguments = { 5, 4, 1, 2 },
	.result = 0,
	.sp = 7,
	.fp = 6,
	.call_lengths = { 5, 6 },
	.traits = x86_64_traits,
	.saved_at = x86_64_saved_at,
};

static const struct conventions arm64 = {
	.arguments = { 0, 1, 2, 3 },
	.result = 0,
	.sp = 31,
	.fp = 29,
	.link = 1U << 30,
	.call_lengths = { 4 },
	.traits = arm64_traits,
	.saved_at = arm64_saved_at,
};

const struct conventions *conventions__for(unsigned int elf_machine)
{
	return elf_machine == EM_X86_64 ? &x86_64 : elf_machine == EM_AARCH64 ? &arm64 : NULL;
}
