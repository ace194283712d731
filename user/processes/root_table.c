#include "user/processes/root_table.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/macros.h"
#include "base/vector.h"
#include "user/processes/proc.h"

#define IDLE_LIMIT (20 * SECOND)
#define MAX_OPEN_ROOTS 256

/* A mount is in one namespace only, and its id is not reused while we hold a descriptor of it. */
struct root_key {
	uint64_t mount_id, inode;
};

/* A process through which a closed root can be opened again. */
struct resident {
	pid_t pid;
	uint64_t start_ns;
};

struct root {
	atomic_uint references;
	uint64_t id;
	struct root_key key;
	struct root_table *_Atomic table; /* NULL once it is stale; its lock guards the rest */
	int fd;                           /* -1 while closed */
	unsigned int borrowers;
	uint64_t last_used;
	struct resident oldest, latest;
};

struct root_table {
	const struct proc *proc;
	struct root_key own;
	size_t open_limit;
	pthread_mutex_t lock;
	struct hashmap roots; /* struct root_key -> struct root *, with a reference */
	size_t open_count;
	uint64_t last_id;
};

struct root *root__ref(struct root *root)
{
	if (root)
		atomic_fetch_add(&root->references, 1);
	return root;
}

void root__unref(struct root *root)
{
	if (root && atomic_fetch_sub(&root->references, 1) == 1)
		free(root);
}

uint64_t root__id(const struct root *root)
{
	return root ? root->id : 0;
}

static int read_key(int directory, const char *path, struct root_key *key)
{
	struct statx status;

	if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		  &status))
		return -errno;
	*key = (struct root_key){ status.stx_mnt_id, status.stx_ino };
	return 0;
}

static int open_root_of(const struct root_table *table, pid_t pid, struct root_key *key)
{
	int fd = proc__open(table->proc, pid, "root", O_PATH | O_DIRECTORY), err;

	if (fd < 0)
		return fd == -ENOENT ? -ESRCH : fd;
	err = read_key(fd, "", key);
	if (err)
		close(fd);
	return err ? err : fd;
}

static void close_root(struct root_table *table, struct root *root)
{
	if (root->fd < 0)
		return;
	close(root->fd);
	root->fd = -1;
	table->open_count--;
}

static void drop_root(struct root_table *table, struct root *root)
{
	close_root(table, root);
	hashmap__remove(&table->roots, &root->key);
	root->table = NULL;
	root__unref(root);
}

static void give_descriptor(struct root_table *table, struct root *root, int fd)
{
	struct root *idlest = NULL;

	if (table->open_count >= table->open_limit) {
		hashmap__for_each(&table->roots, struct root *, other) {
			if ((*other)->fd >= 0 && !(*other)->borrowers &&
			    (!idlest || (*other)->last_used < idlest->last_used))
				idlest = *other;
		}
	}
	if (idlest)
		close_root(table, idlest);
	root->fd = fd;
	table->open_count++;
}

static bool is_alive(const struct root_table *table, struct resident resident)
{
	struct process_info info;

	return !proc__info(table->proc, resident.pid, &info) && info.start_ns == resident.start_ns;
}

static bool reopen_through(struct root_table *table, struct root *root, struct resident resident)
{
	struct root_key key = {};
	int fd = open_root_of(table, resident.pid, &key);

	if (fd < 0)
		return false;
	if (memcmp(&key, &root->key, sizeof(key)) != 0 || !is_alive(table, resident)) {
		close(fd);
		return false;
	}
	give_descriptor(table, root, fd);
	return true;
}

static bool ensure_open(struct root_table *table, struct root *root)
{
	root->last_used = clock__monotonic();
	return root->fd >= 0 || reopen_through(table, root, root->oldest) ||
	       reopen_through(table, root, root->latest);
}

int root__borrow(struct root *root)
{
	struct root_table *table = root->table;
	int fd = -ESTALE;

	if (!table)
		return fd;
	pthread_mutex_lock(&table->lock);
	if (root->table && ensure_open(table, root)) {
		root->borrowers++;
		fd = root->fd;
	}
	pthread_mutex_unlock(&table->lock);
	return fd;
}

void root__return(struct root *root)
{
	struct root_table *table = root->table;

	pthread_mutex_lock(&table->lock);
	root->borrowers--;
	pthread_mutex_unlock(&table->lock);
}

/* Takes the descriptor over. */
static struct root *find_or_add(struct root_table *table, struct root_key key, int fd)
{
	struct root **slot = hashmap__find(&table->roots, &key), *root;

	if (slot && ensure_open(table, *slot)) {
		close(fd);
		return *slot;
	}
	/* With its descriptor and its processes gone, the key may now mean another container. */
	if (slot)
		drop_root(table, *slot);
	root = malloc(sizeof(*root));
	slot = root ? hashmap__insert(&table->roots, &key, NULL) : NULL;
	if (!slot) {
		free(root);
		close(fd);
		return NULL;
	}
	*root = (struct root){ .references = 1,
			       .id = ++table->last_id,
			       .key = key,
			       .table = table,
			       .fd = -1,
			       .last_used = clock__monotonic() };
	*slot = root;
	give_descriptor(table, root, fd);
	return root;
}

static void note_resident(const struct root_table *table, struct root *root, pid_t pid)
{
	struct process_info info;

	if (pid == root->latest.pid || pid == root->oldest.pid ||
	    proc__info(table->proc, pid, &info))
		return;
	root->latest = (struct resident){ pid, info.start_ns };
	if (!root->oldest.pid || info.start_ns < root->oldest.start_ns ||
	    !is_alive(table, root->oldest))
		root->oldest = root->latest;
}

int root_table__get(struct root_table *table, pid_t pid, struct root **out)
{
	struct root_key key = {};
	int fd = open_root_of(table, pid, &key);

	*out = NULL;
	if (fd < 0)
		return fd;
	if (!memcmp(&key, &table->own, sizeof(key))) {
		close(fd);
		return 0;
	}
	pthread_mutex_lock(&table->lock);
	*out = root__ref(find_or_add(table, key, fd));
	if (*out)
		note_resident(table, *out, pid);
	pthread_mutex_unlock(&table->lock);
	return *out ? 0 : -ENOMEM;
}

bool root_table__age(struct root_table *table, uint64_t now)
{
	bool has_open;

	pthread_mutex_lock(&table->lock);
	hashmap__for_each(&table->roots, struct root *, slot) {
		struct root *root = *slot;

		if (root->borrowers || now < root->last_used + IDLE_LIMIT)
			continue;
		close_root(table, root);
		if (root->references == 1)
			drop_root(table, root);
	}
	has_open = table->open_count;
	pthread_mutex_unlock(&table->lock);
	return has_open;
}

int root_table__new(const struct proc *proc, struct root_table **out)
{
	struct root_table *table = calloc(1, sizeof(*table));
	struct rlimit files = {};

	if (!table)
		return -ENOMEM;
	getrlimit(RLIMIT_NOFILE, &files);
	table->proc = proc;
	table->open_limit = MIN(MAX(files.rlim_cur / 8, 2), MAX_OPEN_ROOTS);
	table->roots = HASHMAP(struct root_key, struct root *);
	pthread_mutex_init(&table->lock, NULL);
	read_key(AT_FDCWD, "/", &table->own);
	*out = table;
	return 0;
}

void root_table__free(struct root_table *table)
{
	if (!table)
		return;
	hashmap__for_each(&table->roots, struct root *, root)
		drop_root(table, *root);
	hashmap__free(&table->roots);
	pthread_mutex_destroy(&table->lock);
	free(table);
}
