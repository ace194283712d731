/* All the roots that we know, and the budget of descriptors that they share. */
#pragma once

#include "user/processes/proc.h"
#include "user/processes/root.h"

struct root_table;

int root_table__new(const struct proc *proc, struct root_table **out);

/* Roots that are still referenced live on, stale. No other thread may be using one. */
void root_table__free(struct root_table *table);

int root_table__get(struct root_table *table, pid_t pid, struct root **out);
void root_table__age(struct root_table *table, uint64_t now);

/* Returns the root's descriptor, which stays open until root__return(), or a negative errno. */
int root__borrow(struct root *root);
void root__return(struct root *root);
