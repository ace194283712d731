/*
 * The file system as a process sees it. Processes with the same mount namespace and root directory
 * share one root. NULL is our own root, and every function here accepts it. All are thread-safe.
 *
 * A reference is cheap and may be kept for as long as is convenient. The descriptor behind it is
 * not, since it pins a container's file system: it is closed when the root has been idle for a
 * while or too many are open, and opened again on demand while one of its processes lives.
 */
#pragma once

#include <stdint.h>

struct root;

/* Returns its argument. */
struct root *root__ref(struct root *root);
void root__unref(struct root *root);

/* Never used twice in a run; 0 for our own root. */
uint64_t root__id(const struct root *root);

/*
 * Returns a read-only descriptor, which the caller closes, or a negative errno. Neither ".." nor a
 * symbolic link leads out of the root, and anything but a regular file is refused with -EINVAL
 * without being opened. -ESTALE: the root was let go and its processes are gone.
 */
int root__open(struct root *root, const char *path);

/* The same for a directory, to be read with fdopendir(). */
int root__open_directory(struct root *root, const char *path);

/*
 * Returns an O_PATH descriptor of whatever is there, for fstat() or as the directory of an *at()
 * call. `flags` may hold O_NOFOLLOW and O_DIRECTORY.
 */
int root__resolve(struct root *root, const char *path, int flags);

/* Turns an O_PATH descriptor, which it closes, into a readable one, under root__open()'s rules. */
int root__reopen(int path_fd);
