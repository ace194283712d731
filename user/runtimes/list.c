#include "user/runtimes/list.h"

#include <string.h>

#include "base/elf/symbols.h"
#include "base/macros.h"
#include "user/runtimes/sites/reader.h"

const struct runtime *const runtimes[RUNTIME_COUNT] = {
#define X(code, name, stepper) &name##_runtime,
	FOR_EACH_RUNTIME(X)
#undef X
};

const struct runtime *runtimes__by_id(enum runtime_id id)
{
	return id > RUNTIME_NONE && id < RUNTIME_ID_LIMIT ? runtimes[id - 1] : NULL;
}

size_t runtimes__index(const struct runtime *runtime)
{
	size_t index = 0;

	while (index < RUNTIME_COUNT && runtimes[index] != runtime)
		index++;
	return index;
}

static bool is_stem(const char *stem, const char *name, size_t stem_length)
{
	size_t length = 0;

	while (stem[length] && stem[length] == name[length])
		length++;
	return !stem[length] &&
	       (length == stem_length || (length < stem_length && stem[length - 1] == '-'));
}

static bool has_file(const struct runtime *runtime, const char *name, size_t stem_length)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtime->files) && runtime->files[i]; i++)
		if (is_stem(runtime->files[i], name, stem_length))
			return !runtime->is_supported_version ||
			       runtime->is_supported_version(name + stem_length);
	return false;
}

const struct runtime *runtimes__recognise(const char *path)
{
	const char *name = basename(path);
	size_t stem_length = strcspn(name, ". "); /* before any version or " (deleted)" */

	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (has_file(runtimes[i], name, stem_length))
			return runtimes[i];
	return NULL;
}

enum runtime_id runtimes__stepper_of(const char *path)
{
	const struct runtime *runtime = runtimes__recognise(path);

	return runtime && runtime->sites && !runtime->sites->is_lazy ? runtimes__index(runtime) + 1
								     : RUNTIME_NONE;
}

enum runtime_id runtimes__stepper_in(const struct elf_file *elf)
{
	for (size_t i = 0; i < RUNTIME_COUNT && elf->is_program; i++) {
		const struct site_reader *reader = runtimes[i]->sites;

		if (reader && reader->symbol && !reader->is_lazy &&
		    elf_symbols__exported(elf, reader->symbol))
			return i + 1;
	}
	return RUNTIME_NONE;
}

bool runtimes__asked_for_map(const struct string_block *arguments)
{
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->asks_for_map && runtimes[i]->asks_for_map(arguments))
			return true;
	return false;
}

void runtimes__parse_name(const struct runtime *runtime, const char *raw, struct jit_name *out)
{
	out->file[0] = '\0';
	out->line = 0;
	if (runtime && runtime->parse_name && runtime->parse_name(raw, out))
		return;
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->names_have_prefix && runtimes[i]->parse_name(raw, out))
			return;
	jit_name__copy(out->name, raw, raw + strlen(raw));
}

/* Most processes that have the files of a lazy reader generate no code with them. */
static bool problem_matters(const struct runtime *runtime, const struct jit_facts *facts)
{
	bool is_lazy =
		runtime && (runtime->interpreter || (runtime->sites && runtime->sites->is_lazy));

	return facts->problem[0] && (!is_lazy || jit_facts__misses_names(facts));
}

bool runtimes__advise(const struct runtime *runtime, const struct jit_facts *facts,
		      char out[JIT_ADVICE_SIZE])
{
	struct jit_advice advice = { runtime ? runtime->name : NULL, facts->pid, out };
	bool has_names = facts->has_map || facts->has_dump;

	out[0] = '\0';
	if (problem_matters(runtime, facts))
		jit_advice__add(&advice, "%s", facts->problem);
	if (facts->is_read)
		return out[0];
	if (!has_names && facts->refused)
		jit_advice__add(&advice,
				"has a JIT map that was not read; an earlier message says why.");
	else if (!has_names && facts->forbidden && (runtime || jit_facts__misses_names(facts)))
		jit_advice__add(&advice, "cannot be searched for a JIT map: that needs "
					 "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
	else if (runtime && runtime->advise)
		runtime->advise(facts, &advice);
	else if (!has_names && jit_facts__misses_names(facts))
		jit_advice__add(&advice, "does not name the code it generates: if it can, have it "
					 "write a perf map or a jitdump.");
	return out[0];
}
