#include "user/discover/cgroup_filter.h"

#include <bpf/bpf.h>

#include "user/processes/processes.h"

static void forget(uint64_t wide_token, void *context)
{
	struct cgroup_filter *filter = context;
	uint32_t token = (uint32_t)wide_token;
	const struct cgroup_key *key = hashmap__find(&filter->keys, &token);

	if (key) {
		bpf_map_delete_elem(filter->map_fd, key);
		hashmap__remove(&filter->keys, &token);
	}
}

void cgroup_filter__init(struct cgroup_filter *filter, struct processes *processes, int map_fd)
{
	*filter = (struct cgroup_filter){ .processes = processes,
					  .map_fd = map_fd,
					  .keys = HASHMAP(uint32_t, struct cgroup_key) };
	processes__on_forget(processes, forget, filter);
}

void cgroup_filter__free(struct cgroup_filter *filter)
{
	processes__on_forget(filter->processes, NULL, NULL);
	hashmap__free(&filter->keys);
	vector__free(&filter->undecided);
}

/* Returns whether the verdict is final. */
static bool apply(struct cgroup_filter *filter, uint32_t token, enum cgroup_verdict verdict)
{
	const struct cgroup_key *key = hashmap__find(&filter->keys, &token);
	struct cgroup_entry entry = {
		.token = token,
		.state = verdict == CGROUP_TARGETED ? CGROUP_STATE_TARGET : CGROUP_STATE_OTHER,
	};

	if (key && verdict != CGROUP_UNDECIDED)
		bpf_map_update_elem(filter->map_fd, key, &entry, BPF_EXIST);
	return !key || verdict != CGROUP_UNDECIDED;
}

void cgroup_filter__add(struct cgroup_filter *filter, const struct cgroup_record *record)
{
	struct cgroup_key *key = hashmap__insert(&filter->keys, &record->token, NULL);

	if (!key)
		return;
	*key = record->key;
	if (!apply(filter, record->token, processes__add_cgroup(filter->processes, record)))
		vector__push(&filter->undecided, record->token);
}

void cgroup_filter__reconsider(struct cgroup_filter *filter)
{
	size_t left = 0;

	vector__for_each(&filter->undecided, token)
		if (!apply(filter, *token, processes__cgroup_verdict(filter->processes, *token)))
			filter->undecided.items[left++] = *token;
	filter->undecided.count = left;
}
