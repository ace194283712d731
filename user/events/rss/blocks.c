#include "user/events/rss/blocks.h"

#include <errno.h>

#include "base/ledger.h"

struct block {
	struct toucher *toucher; /* NULL if it was not touched */
	uint64_t time;
	bool is_written; /* by that touch, so it is clean only after MADV_FREE */
	bool is_resident, is_clean;
	/* A page that is being moved or populated is absent for a moment, so once is not enough. */
	bool was_absent;
	/* A fault on a file may have mapped it, and it has not been found resident since. */
	bool is_guess;
	uint16_t locked; /* see struct touch */
};

struct window {
	struct block blocks[WINDOW_BLOCKS];
};

/* With malloc's header, and its slots in the hash map while that grows. */
#define WINDOW_COST (sizeof(struct window) + 80)

struct blocks blocks__new(struct block_store *store, uint64_t seed)
{
	return (struct blocks){ store, seed, HASHMAP(uint64_t, struct window *) };
}

static void clear(struct blocks *blocks, struct block *block)
{
	touchers__put(&blocks->store->touchers, block->toucher);
	*block = (struct block){};
}

static void remove_window(struct blocks *blocks, struct window **slot)
{
	for (int i = 0; i < WINDOW_BLOCKS; i++)
		clear(blocks, &(*slot)->blocks[i]);
	free(*slot);
	hashmap__remove(&blocks->windows, hashmap__key(&blocks->windows, slot));
	ledger__give_back(ACCOUNT_KEPT, WINDOW_COST);
	blocks->store->window_count--;
}

void blocks__free(struct blocks *blocks)
{
	hashmap__for_each(&blocks->windows, struct window *, slot)
		remove_window(blocks, slot);
	hashmap__free(&blocks->windows);
}

/* NULL without memory. */
static struct window *find_or_add(struct blocks *blocks, uint64_t number)
{
	struct window **slot = hashmap__find(&blocks->windows, &number), *window;

	if (slot)
		return *slot;
	if (!ledger__take(ACCOUNT_KEPT, WINDOW_COST))
		return NULL;
	window = calloc(1, sizeof(*window));
	slot = window ? hashmap__insert(&blocks->windows, &number, NULL) : NULL;
	if (!slot) {
		ledger__give_back(ACCOUNT_KEPT, WINDOW_COST);
		free(window);
		return NULL;
	}
	blocks->store->window_count++;
	return *slot = window;
}

/* It takes a reference of its own. */
static int put(struct blocks *blocks, uint64_t number, struct block block)
{
	struct window *window = find_or_add(blocks, number / WINDOW_BLOCKS);

	if (!window)
		return -ENOMEM;
	block.toucher->references++;
	clear(blocks, &window->blocks[number % WINDOW_BLOCKS]);
	window->blocks[number % WINDOW_BLOCKS] = block;
	return 0;
}

/* The first block whose sampled page is at or above this address. */
static uint64_t block_from(const struct blocks *blocks, uint64_t address)
{
	uint64_t number = address >> BLOCK_SHIFT;

	return number + (block__sampled_address(number, blocks->seed) < address);
}

typedef void block_visitor(struct blocks *blocks, uint64_t number, struct block *block,
			   void *context);

static void visit_window(struct blocks *blocks, struct window **slot, uint64_t first, uint64_t end,
			 block_visitor *visit, void *context)
{
	uint64_t number = *(const uint64_t *)hashmap__key(&blocks->windows, slot) * WINDOW_BLOCKS;

	for (int i = 0; i < WINDOW_BLOCKS; i++, number++)
		if ((*slot)->blocks[i].toucher && number >= first && number < end)
			visit(blocks, number, &(*slot)->blocks[i], context);
}

/* Visits the touched blocks of a range, which may be terabytes long. */
static void visit_range(struct blocks *blocks, uint64_t first, uint64_t end, block_visitor *visit,
			void *context)
{
	if ((end - first) / WINDOW_BLOCKS > blocks->windows.count) {
		hashmap__for_each(&blocks->windows, struct window *, slot)
			visit_window(blocks, slot, first, end, visit, context);
		return;
	}
	for (uint64_t number = first / WINDOW_BLOCKS; number * WINDOW_BLOCKS < end; number++) {
		struct window **slot = hashmap__find(&blocks->windows, &number);

		if (slot)
			visit_window(blocks, slot, first, end, visit, context);
	}
}

static void forget(struct blocks *blocks, uint64_t number, struct block *block, void *mask)
{
	if (*(const uint32_t *)mask >> number % WINDOW_BLOCKS & 1)
		clear(blocks, block);
}

void blocks__forget(struct blocks *blocks, uint64_t start, uint64_t end)
{
	visit_range(blocks, block_from(blocks, start), block_from(blocks, end), forget,
		    &(uint32_t){ ALL_BLOCKS });
}

int blocks__touch(struct blocks *blocks, const struct sample_record *record)
{
	struct touch touch = *(const struct touch *)(record + 1);
	uint64_t first = block_from(blocks, touch.start), end = block_from(blocks, touch.end);
	struct block block = { touchers__get(&blocks->store->touchers, record), record->time,
			       touch.is_written, .is_resident = !touch.is_foreseen };
	int err = block.toucher ? 0 : -ENOMEM;

	block.is_guess = touch.is_foreseen && !touch.is_written &&
			 touch.end - touch.start > 1ULL << blocks->store->page_shift;
	block.locked = touch.locked;
	/* Even without memory, whoever touched them before no longer holds them. */
	visit_range(blocks, first, end, forget, &touch.blocks);
	for (uint64_t number = first; number < end && !err; number++)
		if (touch.blocks >> number % WINDOW_BLOCKS & 1)
			err = put(blocks, number, block);
	touchers__put(&blocks->store->touchers, block.toucher);
	return err;
}

struct moved_block {
	uint64_t number;
	struct block block;
};

struct move {
	VECTOR(struct moved_block) taken;
};

static void take(struct blocks *blocks, uint64_t number, struct block *block, void *context)
{
	struct move *move = context;

	if (!vector__push(&move->taken, (struct moved_block){ number, *block }))
		block->toucher->references++;
	clear(blocks, block);
}

/*
 * Other pages are sampled at the new place, and each stands for its neighbours as well as any. So
 * the first block of the old range becomes the first of the new, and the rest follow in order.
 */
void blocks__move(struct blocks *blocks, uint64_t start, uint64_t end, uint64_t to)
{
	uint64_t first = block_from(blocks, start), new_first = block_from(blocks, to);
	struct move move = {};

	visit_range(blocks, first, block_from(blocks, end), take, &move);
	blocks__forget(blocks, to, to + (end - start));
	vector__for_each(&move.taken, moved) {
		moved->block.was_absent = false;
		put(blocks, moved->number - first + new_first, moved->block);
		touchers__put(&blocks->store->touchers, moved->block.toucher);
	}
	vector__free(&move.taken);
}

static void set_state(struct blocks *blocks, uint64_t number, struct block *block, void *state)
{
	(void)blocks;
	block->is_resident =
		WINDOW_RESIDENT(*(const uint32_t *)state) >> number % WINDOW_BLOCKS & 1;
	block->is_clean = WINDOW_CLEAN(*(const uint32_t *)state) >> number % WINDOW_BLOCKS & 1;
}

void blocks__set_state(struct blocks *blocks, uint64_t start, uint64_t end, uint32_t state)
{
	visit_range(blocks, start >> BLOCK_SHIFT, end >> BLOCK_SHIFT, set_state, &state);
}

/* Returns whether any block is left. */
static bool check_window(struct blocks *blocks, struct window *window, uint32_t state)
{
	bool is_used = false;

	for (int i = 0; i < WINDOW_BLOCKS; i++) {
		struct block *block = &window->blocks[i];

		set_state(blocks, (uint64_t)i, block, &state);
		if (!block->is_resident && block->was_absent)
			clear(blocks, block);
		block->was_absent = !block->is_resident;
		is_used |= block->toucher != NULL;
	}
	return is_used;
}

void blocks__check(struct blocks *blocks, window_reader *read, const void *context)
{
	hashmap__for_each(&blocks->windows, struct window *, slot) {
		uint64_t number = *(const uint64_t *)hashmap__key(&blocks->windows, slot);
		uint32_t state = read(context, number * WINDOW_BYTES);

		if (state == WINDOW_GONE)
			return;
		if (!check_window(blocks, *slot, state))
			remove_window(blocks, slot);
	}
}

static void settle_guess(struct blocks *blocks, uint64_t number, struct block *block, void *locked)
{
	(void)number;
	if (block->is_guess && block->locked != *(const uint16_t *)locked)
		clear(blocks, block);
	block->is_guess &= !block->is_resident;
}

void blocks__settle_guesses(struct blocks *blocks, uint16_t locked)
{
	visit_range(blocks, 0, UINT64_MAX >> BLOCK_SHIFT, settle_guess, &locked);
}

static void count_block(const struct blocks *blocks, const struct block *block, struct batch *batch,
			struct block_totals *totals)
{
	struct sample_record *record = block->toucher->record;
	struct batch_total amount = { .count = BLOCK_BYTES >> blocks->store->page_shift,
				      .value = BLOCK_BYTES };

	record->time = block->time;
	if (block->is_written && block->is_clean)
		totals->lazily_freed += BLOCK_BYTES;
	else if (!batch__count(batch, record, amount))
		totals->resident[record->wait_state - TOUCHED_KIND(0)] += BLOCK_BYTES;
}

struct block_totals blocks__count(const struct blocks *blocks, struct batch *batch)
{
	struct block_totals totals = {};

	hashmap__for_each(&blocks->windows, struct window *, slot)
		for (int i = 0; i < WINDOW_BLOCKS; i++)
			if ((*slot)->blocks[i].toucher && (*slot)->blocks[i].is_resident)
				count_block(blocks, &(*slot)->blocks[i], batch, &totals);
	return totals;
}
