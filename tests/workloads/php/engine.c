/*
 * Stands in for PHP's engine. With -DZTS it is a thread-safe one, which neither Debian nor
 * conda-forge builds. It has the engine's variables and structs, from the headers. Each thread
 * spins in job_NUMBER of /srv/jobs.php, which /srv/index.php has called on line 10 + NUMBER.
 */
#include <php.h>
#include <pthread.h>

#include "php/engine.h"

#undef snprintf /* the headers make it PHP's own */

#define NEW(type) ((type *)calloc(1, sizeof(type)))

__attribute__((used)) static const char version[] = "X-Powered-By: PHP/" PHP_VERSION;

#ifdef ZTS

#define GLOBALS_ID 3

/* It begins as TSRM's does. */
struct entry {
	void **storage;
	int count;
	pthread_t thread;
	struct entry *next;
	char compiler_globals[592];
	zend_executor_globals globals;
};

int executor_globals_id;
size_t executor_globals_offset;

/* `own` is _tsrm_ls_cache. The others must not be taken for it. */
static __thread volatile struct {
	pthread_t self;
	uintptr_t wild;
	struct entry *foreign, *own;
#ifdef PADDING
	char padding[PADDING];
#endif
} locals __attribute__((tls_model(MODEL)));

static struct entry *first_entry;

static struct entry *new_entry(void)
{
	struct entry *entry = NEW(struct entry);

	entry->storage = calloc(GLOBALS_ID, sizeof(void *));
	entry->storage[GLOBALS_ID - 1] = &entry->globals;
	entry->count = GLOBALS_ID;
	entry->thread = pthread_self();
	return entry;
}

void engine__start(void)
{
	executor_globals_id = GLOBALS_ID;
	executor_globals_offset = offsetof(struct entry, globals);
	first_entry = new_entry();
}

static zend_executor_globals *new_globals(int number, const char *damage)
{
	struct entry *entry = number ? new_entry() : first_entry;

	locals.self = pthread_self();
	locals.wild = 1ULL << 46;
	locals.foreign = number ? first_entry : NULL;
	locals.own = entry;
	if (!strcmp(damage, "no-entry"))
		locals.own = NULL;
	if (!strcmp(damage, "foreign-entry"))
		locals.own = first_entry;
	if (!strcmp(damage, "wild-entry"))
		locals.own = (struct entry *)-4096L;
	if (!strcmp(damage, "freed-entry"))
		entry->storage = calloc(GLOBALS_ID, sizeof(void *));
	if (!strcmp(damage, "foreign-globals"))
		entry->storage[GLOBALS_ID - 1] = &first_entry->globals;
	return &entry->globals;
}

#else

zend_executor_globals executor_globals;

void engine__start(void)
{
}

static zend_executor_globals *new_globals(int number, const char *damage)
{
	return &executor_globals;
}

#endif

static zend_string *new_string(const char *text)
{
	zend_string *string = calloc(1, _ZSTR_STRUCT_SIZE(strlen(text)));

	ZSTR_LEN(string) = strlen(text);
	memcpy(ZSTR_VAL(string), text, strlen(text));
	return string;
}

static zend_execute_data *new_frame(const char *name, const char *file, int line)
{
	zend_execute_data *frame = NEW(zend_execute_data);
	zend_op_array *function = NEW(zend_op_array);

	function->type = ZEND_USER_FUNCTION;
	function->function_name = name ? new_string(name) : NULL;
	function->filename = new_string(file);
	function->opcodes = NEW(zend_op);
	function->opcodes->lineno = line;
	function->last = 1;
	frame->func = (zend_function *)function;
	frame->opline = function->opcodes;
	return frame;
}

/* The profiler checks its offsets by this function's code. */
zend_string *zend_get_executed_filename_ex(void)
{
	static zend_op_array *volatile function;

	return function->filename;
}

__attribute__((noipa)) void execute_ex(zend_execute_data *frame)
{
	for (;;)
		__asm__ volatile("" ::: "memory");
}

void zend_execute(zend_op_array *function, zval *result)
{
}

void engine__run(int number, const char *damage, void (*ready)(void))
{
	zend_executor_globals *globals = new_globals(number, damage);
	zend_execute_data *script = new_frame(NULL, "/srv/index.php", 10 + number), *job;
	JMP_BUF bailout;
	char name[16];

	snprintf(name, sizeof(name), "job_%d", number);
	job = new_frame(name, "/srv/jobs.php", 1);
	job->prev_execute_data = script;
	ZEND_CALL_INFO(script) = ZEND_CALL_TOP;
	globals->bailout = &bailout;
	globals->current_execute_data = job;
	ready();
	execute_ex(job);
}
