/*
 * A growable array of any type. A zeroed one is empty:
 *
 *	VECTOR(struct row) rows = {};
 *	err = vector__push(&rows, row);
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define VECTOR(type)                    \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

int vector__grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#define vector__item_size(vector) sizeof(__typeof__(*(vector)->items))

/* Makes room for `total` items. This and the next two return 0 or -ENOMEM. */
#define vector__reserve(vector, total)                                          \
	((size_t)(total) <= (vector)->capacity                                  \
		 ? 0                                                            \
		 : vector__grow(&(vector)->items, &(vector)->capacity, (total), \
				vector__item_size(vector)))

#define vector__push(vector, ...)                                             \
	({                                                                    \
		int push_err_ = vector__reserve(vector, (vector)->count + 1); \
		if (!push_err_) {                                             \
			(vector)->items[(vector)->count] = (__VA_ARGS__);     \
			(vector)->count++;                                    \
		}                                                             \
		push_err_;                                                    \
	})

#define vector__append(vector, source, source_count)                                 \
	({                                                                           \
		size_t added_ = (source_count);                                      \
		int append_err_ = vector__reserve(vector, (vector)->count + added_); \
		if (!append_err_ && added_) {                                        \
			memcpy((vector)->items + (vector)->count, (source),          \
			       added_ * vector__item_size(vector));                  \
			(vector)->count += added_;                                   \
		}                                                                    \
		append_err_;                                                         \
	})

#define vector__sort(vector, compare)                                                          \
	((vector)->count > 1                                                                   \
		 ? qsort((vector)->items, (vector)->count, vector__item_size(vector), compare) \
		 : (void)0)

#define vector__bytes(vector) ((vector)->capacity * vector__item_size(vector))

/* Leaves it empty and usable. */
#define vector__free(vector) \
	(free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* Declares `item`, a pointer to each item in turn. */
#define vector__for_each(vector, item)                               \
	for (__typeof__(*(vector)->items) *(item) = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)
