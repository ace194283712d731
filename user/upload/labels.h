/* The labels of a workload, in a backend's own spelling. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/vector.h"

struct profile;
struct profile_labels;
struct target;

enum label_kind {
	LABEL_HOST,
	LABEL_SERVICE,
	LABEL_UNIT,
	LABEL_CONTAINER_ID,
	LABEL_CONTAINER,
	LABEL_POD,
	LABEL_NAMESPACE,
	LABEL_COUNT,
};

struct label {
	const char *key, *value;
};

/* It borrows its strings. */
typedef VECTOR(struct label) label_list;

/* Replaces the label with this key; an empty value changes nothing. Returns 0 or -ENOMEM. */
int labels__set(label_list *labels, const char *key, const char *value);
const char *labels__get(const label_list *labels, const char *key);

/* Respells the key and copies both. -EINVAL: no backend would take the key, or it is ours. */
int labels__add_given(struct target *target, label_list *labels, const char *key,
		      const char *value);

/* Takes off what a given label replaces anyway, so that it keeps no samples apart. */
void labels__drop_replaced(const struct target *target, struct profile_labels *labels);

/* All of a workload's labels. With no profile, those of the profiler itself. */
int labels__of_workload(const struct target *target, const struct profile *profile,
			const struct profile_labels *workload, label_list *out);
