/*
 * The root directories of processes, and the budget of descriptors that they share. Processes with
 * the same mount namespace and root directory share one root. NULL is our own.
 *
 * A reference is cheap and may be kept for as long as is convenient. The descriptor behind it is
 * not, since it pins a container's file system: it is closed when the root has been idle for a
 * while or too many are open, and opened again on demand while one of its processes lives.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc;
struct root_table;
struct root;

/* Returns its argument. */
struct root *root__ref(struct root *root);
void root__unref(struct root *root);

/* Never used twice in a run; 0 for our own root. */
uint64_t root__id(const struct root *root);

int root_table__new(const struct proc *proc, struct root_table **out);

/* Roots that are still referenced live on, stale. No other thread may be using one. */
void root_table__free(struct root_table *table);

int root_table__get(struct root_table *table, pid_t pid, struct root **out);
/* Closes the roots that are idle, and returns whether any is still open. */
bool root_table__age(struct root_table *table, uint64_t now);

/* Returns the root's descriptor, which stays open until root__return(), or a negative errno. */
int root__borrow(struct root *root);
void root__return(struct root *root);
