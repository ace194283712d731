/* Who runs the command. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct account {
	bool is_other; /* false: it is we, and only uid and gid are set */
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
	char *name, *home, *shell; /* NULL for a uid that has no entry in the user database */
};

/* `user` is a name, a uid, or NULL for the caller of sudo. Logs why it fails. */
int account__find(const char *user, struct account *out);
void account__free(struct account *account);

/* Whether we are root by the sudo of an ordinary user, and if so their ids. */
bool account__sudo_caller(uid_t *uid, gid_t *gid);

/* Takes on the account for good, and gives up what would pass our capabilities on. */
int account__assume(const struct account *account);
