#include "user/runtimes/sites/store.h"

#include <errno.h>

struct link {
	uint32_t name, file, line, start_line;
};

struct stored_site {
	uint32_t chain; /* of links; or a struct unnamed_site */
	bool named, used;
};

struct site_store site_store__new(void)
{
	return (struct site_store){ .sites = HASHMAP(uint64_t, struct stored_site) };
}

void site_store__free(struct site_store *store)
{
	hashmap__free(&store->sites);
	pool__free(&store->strings);
	pool__free(&store->chains);
}

size_t site_store__bytes(const struct site_store *store)
{
	return hashmap__bytes(&store->sites) + pool__bytes(&store->strings) +
	       pool__bytes(&store->chains);
}

static int keep(struct site_store *store, uint64_t frame, int chain, bool named)
{
	struct stored_site *site = chain < 0 ? NULL : hashmap__insert(&store->sites, &frame, NULL);

	if (!site)
		return -ENOMEM;
	*site = (struct stored_site){ (uint32_t)chain, named, true };
	return 0;
}

int site_store__add(struct site_store *store, uint64_t frame, const struct site_frame *frames,
		    size_t count)
{
	struct link links[MOST_SITE_FRAMES];

	for (size_t i = 0; i < count; i++) {
		int name = pool__add_string(&store->strings, frames[i].name);
		int file = pool__add_string(&store->strings, frames[i].file);

		if ((name | file) < 0)
			return -ENOMEM;
		links[i] = (struct link){ (uint32_t)name, (uint32_t)file, frames[i].line,
					  frames[i].start_line };
	}
	return keep(store, frame, pool__add(&store->chains, links, count * sizeof(*links)), true);
}

static struct stored_site *use(struct site_store *store, uint64_t frame)
{
	struct stored_site *site = hashmap__find(&store->sites, &frame);

	if (site)
		site->used = true;
	return site;
}

int site_store__add_unnamed(struct site_store *store, uint64_t frame,
			    const struct unnamed_site *unnamed)
{
	/* One that is sent again keeps the time of its first sample. */
	if (use(store, frame))
		return 0;
	return keep(store, frame, pool__add(&store->chains, unnamed, sizeof(*unnamed)), false);
}

bool site_store__touch(struct site_store *store, uint64_t frame)
{
	const struct stored_site *site = use(store, frame);

	return site && site->named;
}

size_t site_store__find(struct site_store *store, uint64_t frame,
			struct site_frame frames[MOST_SITE_FRAMES], struct unnamed_site *unnamed)
{
	const struct stored_site *site = use(store, frame);
	const void *chain = site ? pool__get(&store->chains, site->chain) : NULL;
	const struct link *links = chain;
	size_t count;

	if (!site || !site->named) {
		*unnamed = site ? *(const struct unnamed_site *)chain : (struct unnamed_site){};
		return 0;
	}
	count = pool__size(&store->chains, site->chain) / sizeof(*links);
	for (size_t i = 0; i < count; i++)
		frames[i] = (struct site_frame){ pool__get(&store->strings, links[i].name),
						 pool__get(&store->strings, links[i].file),
						 links[i].line, links[i].start_line };
	return count;
}

void site_store__forget_uses(struct site_store *store)
{
	hashmap__for_each(&store->sites, struct stored_site, site)
		site->used = false;
}

int site_store__sweep(struct site_store *store)
{
	struct site_store old = *store;
	int err = 0;

	*store = site_store__new();
	hashmap__for_each(&old.sites, const struct stored_site, site) {
		uint64_t frame = *(const uint64_t *)hashmap__key(&old.sites, site);
		struct site_frame frames[MOST_SITE_FRAMES];
		struct unnamed_site unnamed;
		size_t count;

		if (!site->used || err)
			continue;
		count = site_store__find(&old, frame, frames, &unnamed);
		err = count ? site_store__add(store, frame, frames, count)
			    : site_store__add_unnamed(store, frame, &unnamed);
	}
	site_store__free(&old);
	return err;
}
