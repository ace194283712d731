/* Sends the parts of a piece of code while its thread stands still, so that they cannot change. */
#pragma once

#include "kernel/runtimes/interpreter.h"
#include "kernel/walk/ring.h"

struct piece {
	struct piece_record record;
	__u8 bytes[MAX_PIECE_SIZE];
};

_Static_assert(sizeof(struct piece) <= WINDOW_SIZE, "it is put together in the window");

/*
 * A page may be away for only a moment, as while it is copied after a fork. So a first failure
 * leaves a tag that does not count as described, and the next walk tries again.
 */
INLINE void code__note_sent(const struct walker *walker)
{
	const struct code_sending *sending = &walker->interpreted.sending;
	__u64 key = sending->key;
	__u32 tag = code__tag(key), failed_once = tag - 1;

	if (sending->failed)
		tag = code__has_tag(key, failed_once) ? code__brief_tag(walker, key) : failed_once;
	code__add_tag(key, tag);
}

/*
 * Sends the next piece, unless it might crowd out samples. The next walk that meets this code then
 * starts over.
 */
VERIFIED_ONCE int code__send_piece(struct walker *walker)
{
	const struct code_part_place *part;
	struct code_sending *sending;
	struct piece *piece;
	__u64 address, size, left, number;
	bool unreadable;

	if (!walker)
		return WALK_DONE;
	sending = &walker->interpreted.sending;
	piece = (struct piece *)walker->stack.window;
	number = sending->part;
	barrier_var(number);
	if (number >= CODE_PARTS)
		return interpreter__end(walker, REASON_BAD_FRAME);
	part = &sending->parts[number];
	address = part->address + sending->sent;
	left = MAX_PIECE_SIZE - address % MAX_PIECE_SIZE;
	size = part->size - sending->sent;
	size = size < left ? size : left;
	barrier_var(size);
	if (size > MAX_PIECE_SIZE)
		return interpreter__end(walker, REASON_BAD_FRAME);
	unreadable =
		!address || (size && user__read(walker->stack.remote, piece->bytes, size, address));
	if (WALKS_SLEEPERS && walker->stack.remote && remote_memory.missed)
		return WALK_ON;
	sending->failed |= unreadable;
	unreadable |= sending->sent + size > MAX_CODE_PART_SIZE;
	if (unreadable)
		size = 0;
	sending->sent += size;
	if (unreadable || sending->sent == part->size) {
		sending->part++;
		sending->sent = 0;
	}
	piece->record = (struct piece_record){
		.type = RECORD_PIECE,
		.event = walker->record.event,
		.part = number,
		.flags = unreadable * PIECE_UNREADABLE |
			 (sending->part == sending->part_count) * PIECE_LAST,
		.tid = walker->record.tid,
		.key = sending->key,
		.detail = part->detail,
		.sequence = sending->sequence++,
		.size = size,
	};
	if (ring__is_half_full() || !ring__write(walker, piece, sizeof(piece->record) + size))
		sending->part = sending->part_count;
	else if (sending->part == sending->part_count)
		code__note_sent(walker);
	return WALK_ON;
}
