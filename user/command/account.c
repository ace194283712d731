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

static const struct passwd *entry_of_sudo_caller(struct account *account)
{
	const char *name = getenv("SUDO_USER");
	const struct passwd *entry;

	if (getuid() || !parse_id(getenv("SUDO_UID"), &account->uid) || !account->uid)
		return NULL;
	/* Several names may share a uid. */
	entry = name ? getpwnam(name) : NULL;
	if (!entry || entry->pw_uid != account->uid)
		entry = getpwuid(account->uid);
	if (!parse_id(getenv("SUDO_GID"), &account->gid))
		account->gid = entry ? entry->pw_gid : account->uid;
	return entry;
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
	else
		entry = entry_of_sudo_caller(out);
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
