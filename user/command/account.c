#include "user/command/account.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

static bool parse_id(const char *text, id_t *id)
{
	unsigned long number;
	char *end;

	if (!text || !isdigit((unsigned char)text[0]))
		return false;
	number = strtoul(text, &end, 10);
	if (*end || number >= UINT32_MAX)
		return false;
	*id = (id_t)number;
	return true;
}

static int copy_entry(const struct passwd *entry, struct account *account)
{
	account->name = strdup(entry->pw_name);
	account->home = strdup(entry->pw_dir);
	account->shell = strdup(entry->pw_shell);
	if (!account->name || !account->home || !account->shell)
		return -ENOMEM;
	getgrouplist(account->name, account->gid, NULL, &account->group_count);
	account->groups = calloc((size_t)account->group_count + 1, sizeof(gid_t));
	if (!account->groups)
		return -ENOMEM;
	return getgrouplist(account->name, account->gid, account->groups, &account->group_count) < 0
		       ? -EAGAIN
		       : 0;
}

bool account__sudo_caller(uid_t *uid, gid_t *gid)
{
	const struct passwd *entry;
	id_t caller;

	if (getuid() || !parse_id(getenv("SUDO_UID"), &caller) || !caller)
		return false;
	*uid = caller;
	if (!parse_id(getenv("SUDO_GID"), gid)) {
		entry = getpwuid(caller);
		*gid = entry ? entry->pw_gid : caller;
	}
	return true;
}

/* Several names may share a uid. */
static const struct passwd *entry_of_sudo_caller(uid_t uid)
{
	const char *name = getenv("SUDO_USER");
	const struct passwd *entry = name ? getpwnam(name) : NULL;

	return entry && entry->pw_uid == uid ? entry : getpwuid(uid);
}

static int find_named(const char *user, struct account *account, const struct passwd **entry)
{
	*entry = getpwnam(user);
	if (*entry) {
		account->uid = (*entry)->pw_uid;
	} else if (parse_id(user, &account->uid)) {
		*entry = getpwuid(account->uid);
	} else {
		log_error("there is no user named %s.\nGive --user a login name or a numeric uid.",
			  user);
		return -ENOENT;
	}
	account->gid = *entry ? (*entry)->pw_gid : account->uid;
	if (getuid() && account->uid != getuid()) {
		log_error("only root can run the command as %s.\nUse sudo, or leave --user out.",
			  user);
		return -EPERM;
	}
	return 0;
}

int account__find(const char *user, struct account *out)
{
	const struct passwd *entry = NULL;
	int err = 0;

	*out = (struct account){ .uid = getuid(), .gid = getgid() };
	if (user)
		err = find_named(user, out, &entry);
	else if (account__sudo_caller(&out->uid, &out->gid))
		entry = entry_of_sudo_caller(out->uid);
	out->is_other = out->uid != getuid();
	if (!out->is_other)
		out->gid = getgid();
	if (err || !out->is_other || !entry)
		return err;
	err = copy_entry(entry, out);
	if (err)
		log_error("cannot look up the groups of uid %u: %s", out->uid, strerror(-err));
	return err;
}

void account__free(struct account *account)
{
	free(account->groups);
	free(account->name);
	free(account->home);
	free(account->shell);
}

/* Emptying the inheritable set empties the ambient one too. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capset, &header, none) ? -errno : 0;
}

int account__assume(const struct account *account)
{
	if (account->is_other && setgroups((size_t)account->group_count, account->groups))
		return -errno;
	if (setresgid(account->gid, account->gid, account->gid) ||
	    setresuid(account->uid, account->uid, account->uid))
		return -errno;
	/* Root's capabilities are its own, with or without us. */
	return account->uid ? drop_capabilities() : 0;
}
