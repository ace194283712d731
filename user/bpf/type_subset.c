#include "user/bpf/type_subset.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "base/pool.h"

#define WORDS(type) (sizeof(type) / sizeof(uint32_t))
#define KIND_SHIFT 24
#define FLAVOR "___"
#define WORD_TYPE "timespec64"

/* A type's record is a btf_type, then so many words, then so many for each of its `vlen`. */
static const struct shape {
	uint8_t fixed, each;
} shapes[] = {
	[BTF_KIND_INT] = { .fixed = 1 },
	[BTF_KIND_ARRAY] = { .fixed = WORDS(struct btf_array) },
	[BTF_KIND_STRUCT] = { .each = WORDS(struct btf_member) },
	[BTF_KIND_UNION] = { .each = WORDS(struct btf_member) },
	[BTF_KIND_ENUM] = { .each = WORDS(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { .each = WORDS(struct btf_param) },
	[BTF_KIND_VAR] = { .fixed = WORDS(struct btf_var) },
	[BTF_KIND_DATASEC] = { .each = WORDS(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { .fixed = 1 },
	[BTF_KIND_ENUM64] = { .each = 3 },
};

struct subset {
	const struct kernel_types *kernel;
	struct pool names, members;            /* of our types */
	VECTOR(const struct btf_type *) types; /* by the kernel's ids */
	uint32_t *new_ids;                     /* by the same; 0 if it is left out so far */
	VECTOR(uint32_t) kept;                 /* the kernel's id for each new id but 0 */
	VECTOR(uint32_t) words;
	VECTOR(char) strings;
	uint32_t word_type;
	int err;
};

static size_t record_words(const struct btf_type *type)
{
	const struct shape *shape = &shapes[btf_kind(type)];

	return WORDS(*type) + shape->fixed + (size_t)shape->each * btf_vlen(type);
}

static const char *name_at(const struct subset *subset, uint32_t offset)
{
	const struct bytes *strings = &subset->kernel->strings;

	return offset < strings->size ? (const char *)strings->data + offset : "";
}

static bool is_relocatable(const struct btf_type *type)
{
	return type->name_off &&
	       (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

/* To libbpf, task_struct___old is a task_struct. Any part before a FLAVOR may be the name. */
static size_t stem_length(const char *name)
{
	const char *flavor = name[0] ? strstr(name + 1, FLAVOR) : NULL;

	return flavor ? (size_t)(flavor - name) : strlen(name);
}

static int list_names(struct subset *subset, const struct btf *ours)
{
	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);

		if (is_relocatable(type) && pool__add(&subset->names, name, stem_length(name)) < 0)
			return -ENOMEM;
		for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
			name = btf__name_by_offset(ours, btf_members(type)[i].name_off);
			if (pool__add_string(&subset->members, name) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static int list_types(struct subset *subset)
{
	const uint32_t *at = (const void *)subset->kernel->types.data;
	size_t left = subset->kernel->types.size / sizeof(*at);
	int err = vector__push(&subset->types, NULL);

	while (!err && left >= WORDS(struct btf_type)) {
		const struct btf_type *type = (const void *)at;
		size_t words = btf_kind(type) < ARRAY_SIZE(shapes) ? record_words(type) : SIZE_MAX;

		if (words > left)
			return -ENOTSUP;
		err = vector__push(&subset->types, type);
		at += words;
		left -= words;
	}
	return err;
}

/* Returns its new id. */
static uint32_t keep(struct subset *subset, uint32_t id)
{
	if (!id || id >= subset->types.count)
		return 0;
	if (!subset->new_ids[id] && !subset->err) {
		subset->err = vector__push(&subset->kept, id);
		subset->new_ids[id] = (uint32_t)subset->kept.count;
	}
	return subset->new_ids[id];
}

static void keep_namesakes(struct subset *subset)
{
	for (uint32_t id = 1; id < subset->types.count; id++) {
		const struct btf_type *type = subset->types.items[id];
		const char *name = name_at(subset, type->name_off);

		if (!is_relocatable(type))
			continue;
		if (pool__find(&subset->names, name, stem_length(name)) >= 0)
			keep(subset, id);
		if (!subset->word_type && btf_is_struct(type) && !strcmp(name, WORD_TYPE))
			subset->word_type = id;
	}
}

/* Returns its offset. */
static uint32_t add_name(struct subset *subset, const char *name)
{
	uint32_t start = (uint32_t)subset->strings.count;

	if (!name[0])
		return 0;
	subset->err = subset->err ?: vector__append(&subset->strings, name, strlen(name) + 1);
	return start;
}

/* Each member has its offset, so the others stay where they are. */
static void drop_unused_members(const struct subset *subset, struct btf_type *type)
{
	struct btf_member *members = btf_members(type);
	uint32_t count = 0;

	for (int i = 0; i < btf_vlen(type); i++) {
		const char *name = name_at(subset, members[i].name_off);

		if (!name[0] || pool__find(&subset->members, name, strlen(name)) >= 0)
			members[count++] = members[i];
	}
	type->info -= btf_vlen(type) - count;
}

static void renumber(struct subset *subset, struct btf_type *type)
{
	uint32_t *item = (uint32_t *)(type + 1);

	type->name_off = add_name(subset, name_at(subset, type->name_off));
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = keep(subset, type->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = keep(subset, btf_array(type)->type);
		btf_array(type)->index_type = keep(subset, btf_array(type)->index_type);
	} else if (btf_is_composite(type)) {
		drop_unused_members(subset, type);
	} else if (btf_is_func_proto(type)) {
		*type = (struct btf_type){ .info = BTF_KIND_FUNC_PROTO << KIND_SHIFT };
	}
	/* Members and enumerators both begin with their names. */
	for (int i = 0; i < btf_vlen(type); i++, item += shapes[btf_kind(type)].each) {
		item[0] = add_name(subset, name_at(subset, item[0]));
		if (btf_is_composite(type))
			btf_members(type)[i].type = keep(subset, btf_members(type)[i].type);
	}
}

/* The list grows meanwhile, by the types that these contain. */
static void copy_kept(struct subset *subset)
{
	for (size_t i = 0; i < subset->kept.count && !subset->err; i++) {
		const struct btf_type *type = subset->types.items[subset->kept.items[i]];
		size_t start = subset->words.count;
		struct btf_type *copy;

		subset->err = vector__append(&subset->words, type, record_words(type));
		if (subset->err)
			break;
		copy = (struct btf_type *)(subset->words.items + start);
		renumber(subset, copy);
		subset->words.count = start + record_words(copy);
	}
}

/* See kernel/compat/kernel_memory.h. */
static void add_kernel_ids(struct subset *subset)
{
	const uint32_t record[] = { add_name(subset, "kernel_type_id"),
				    BTF_KIND_ENUM << KIND_SHIFT | 1, sizeof(uint32_t),
				    add_name(subset, "KERNEL_TYPE_ID_OF_WORDS"),
				    subset->word_type };

	subset->err = subset->err ?: vector__append(&subset->words, record, ARRAY_SIZE(record));
}

static int write_out(const struct subset *subset, int fd)
{
	uint32_t types_size = (uint32_t)(subset->words.count * sizeof(uint32_t));
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = types_size,
				     .str_off = types_size,
				     .str_len = (uint32_t)subset->strings.count };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { subset->words.items, types_size },
				       { subset->strings.items, header.str_len } };
	ssize_t size = writev(fd, parts, ARRAY_SIZE(parts));

	return (size_t)size == sizeof(header) + types_size + header.str_len ? 0 : -EIO;
}

int type_subset__write(const struct kernel_types *kernel, const struct btf *ours, int fd)
{
	struct subset subset = { .kernel = kernel };
	int err = list_names(&subset, ours) ?: list_types(&subset);

	subset.new_ids = err ? NULL : calloc(subset.types.count, sizeof(*subset.new_ids));
	subset.err = subset.new_ids ? vector__push(&subset.strings, '\0') : err ?: -ENOMEM;
	if (!subset.err) {
		keep_namesakes(&subset);
		copy_kept(&subset);
		add_kernel_ids(&subset);
	}
	err = subset.err ?: write_out(&subset, fd);
	pool__free(&subset.names);
	pool__free(&subset.members);
	vector__free(&subset.types);
	free(subset.new_ids);
	vector__free(&subset.kept);
	vector__free(&subset.words);
	vector__free(&subset.strings);
	return err;
}
