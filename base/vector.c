#include "base/vector.h"

#include <errno.h>

int vector__grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = *capacity + *capacity / 2 + 8;
	void *items;

	if (grown < needed)
		grown = needed;
	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return -ENOMEM;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return 0;
}
