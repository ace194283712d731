#include "user/cli/option_parser.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/log.h"
#include "base/macros.h"
#include "kernel/abi/records.h"
#include "user/cli/setting_list.h"
#include "user/formats/series_name.h"
#include "user/profile/event.h"

static const struct setting *setting_of(const struct setting_list *settings, const char *name)
{
	return setting_list__winner(settings, option_table__find(name, strlen(name)));
}

static int refuse_value(const struct options *options, const struct setting *setting)
{
	const struct option_row *row = setting->row;
	const char *expects = option_row__is_switch(row) ? "true or false" : row->expects;
	char place[PATH_MAX + 64];

	if (setting->source == SOURCE_FILE)
		snprintf(place, sizeof(place), "%s:%u: %s", options->config, setting->line,
			 row->name);
	else if (setting->source == SOURCE_ENVIRONMENT)
		option_row__variable(row, place);
	else
		snprintf(place, sizeof(place), "--%s", row->name);
	if (!setting->value[0] || row->traits & OPTION_SECRET || !expects)
		log_error("%s needs a value.\nIt takes %s.", place,
			  expects ? expects : row->value_name);
	else
		log_error("%s cannot be \"%.80s\".\nIt takes %s.", place, setting->value, expects);
	return -EUSAGE;
}

static const struct subcommand {
	enum action action;
	enum option_trait trait;
	const char *name;
} subcommands[] = {
	{ ACTION_TOP, OPTION_TOP, "ebpfprof top" },
	{ ACTION_REPORT, OPTION_REPORT, "ebpfprof report" },
	{ ACTION_DIFF, OPTION_DIFF, "ebpfprof diff" },
	{ ACTION_DOCTOR, OPTION_DOCTOR, "ebpfprof doctor" },
};

static bool applies_to(const struct option_row *row, enum action action)
{
	if (row->traits & OPTION_ANY_ACTION)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
		if (subcommands[i].action == action)
			return row->traits & subcommands[i].trait;
	}
	return action == ACTION_PROFILE && !(row->traits & OPTION_NOT_PROFILING);
}

static int refuse_out_of_place(const struct option_row *row)
{
	char users[128] = "";
	size_t length = 0;

	if (!(row->traits & OPTION_NOT_PROFILING))
		length = (size_t)snprintf(users, sizeof(users), "profiling");
	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
		if (row->traits & subcommands[i].trait)
			length += (size_t)snprintf(users + length, sizeof(users) - length, "%s%s",
						   length ? " and " : "", subcommands[i].name);
	}
	log_error("--%s is only for %s.\nSee ebpfprof --help.", row->name, users);
	return -EUSAGE;
}

/* An agent's environment and file also serve its `doctor`, so only a flag can be out of place. */
static int apply(struct options *options, const struct setting *setting)
{
	const struct option_row *row = setting->row;
	int err;

	if (!applies_to(row, options->action))
		return setting->source == SOURCE_FLAG ? refuse_out_of_place(row) : 0;
	if (setting->source == SOURCE_FLAG)
		options->flagged |= 1ULL << (row - option_table);
	err = row->type->parse(row, setting->value, (char *)options + row->field);
	return err == -EINVAL ? refuse_value(options, setting) : err;
}

static int apply_all(struct options *options, const struct setting_list *settings)
{
	int err = 0;

	for (const struct option_row *row = option_table; row->name; row++) {
		const struct setting *winner = setting_list__winner(settings, row);

		for (size_t i = 0; winner && !err && i < settings->list.count; i++) {
			const struct setting *setting = &settings->list.items[i];

			if (setting->row == row && setting->source == winner->source)
				err = apply(options, setting);
		}
	}
	return err;
}

static bool has_flag(const struct setting_list *settings, const char *name)
{
	const struct setting *setting = setting_of(settings, name);

	return setting && setting->source == SOURCE_FLAG;
}

static int refuse(const char *cause, const char *cure)
{
	log_error("%s.\n%s", cause, cure);
	return -EUSAGE;
}

static int check_event_targets(const struct options *options)
{
	for (int event = 0; event < EVENT_COUNT && !options__have_targets(options); event++) {
		const char *why = event__description(event)->why_needs_target;

		if (why && options->events & EVENT_BIT(event)) {
			log_error("-e %s needs a target: %s.\n"
				  "Give a command, -p, --comm, --cgroup, --container or --pod.",
				  event__name(event), why);
			return -EUSAGE;
		}
	}
	return 0;
}

static bool uploads_to(const struct options *options, const char *backend)
{
	vector__for_each(&options->uploads, upload)
		if (!strncmp(*upload, backend, strlen(backend)))
			return true;
	return false;
}

/* A flag that would do nothing is a mistake; in a file or the environment it may be a default. */
static int check_profile(const struct options *options, const struct setting_list *settings)
{
	bool alloc = options->events & EVENT_BIT(EVENT_ALLOC);

	if (options->arguments && !options->arguments[0])
		return refuse("no command follows --",
			      "For example: ebpfprof -- ./server --port 80");
	if (options->comms.count > MAX_TARGET_NAMES) {
		log_error("at most %d process names can be given.\nChoose by --cgroup instead.",
			  MAX_TARGET_NAMES);
		return -EUSAGE;
	}
	if (options->events & EVENT_BIT(EVENT_INUSE))
		return refuse("-e inuse is for report and diff", "To record it: -e alloc --inuse");
	if (check_event_targets(options))
		return -EUSAGE;
	if (!alloc && ((options->inuse && has_flag(settings, "inuse")) ||
		       has_flag(settings, "alloc-interval")))
		return refuse("--inuse and --alloc-interval are for the alloc event",
			      "Add -e alloc.");
	if (alloc && options->inuse && (options->events & EVENT_BIT(EVENT_RSS)) &&
	    uploads_to(options, "datadog"))
		return refuse("Datadog has one type of profile for both -e rss and --inuse",
			      "Leave one of them out.");
	if (options->wakers && has_flag(settings, "wakers") &&
	    !(options->events & EVENT_BIT(EVENT_OFFCPU)))
		return refuse("--wakers is for the offcpu event", "Add -e offcpu.");
	if (!options->arguments && has_flag(settings, "user"))
		return refuse("--user says who runs a command, and there is none",
			      "Add one after --, or choose processes with -p or --comm.");
	return 0;
}

static bool samples(const struct options *options)
{
	return options->action == ACTION_PROFILE || options->action == ACTION_TOP;
}

static int check(const struct options *options, const struct setting_list *settings)
{
	if (options->action == ACTION_TOP && options->arguments)
		return refuse("top runs no command, since it needs the terminal",
			      "Start the command elsewhere, then: ebpfprof top -p PID");
	if (samples(options))
		return check_profile(options, settings);
	if (options->action == ACTION_REPORT && !options->files.count)
		return refuse("report needs a saved profile",
			      "Save one with -o cpu.pb.gz, then: ebpfprof report cpu.pb.gz");
	if (options->action == ACTION_DIFF && options->files.count != 2)
		return refuse("diff compares two sides, each a saved profile or a folder of them",
			      "For example: ebpfprof diff before.pb.gz after.pb.gz");
	if (options->action == ACTION_DOCTOR && options->arguments)
		return refuse("doctor runs no command",
			      "To examine a process: ebpfprof doctor -p PID");
	return 0;
}

static bool keeps_rolling_set(const struct options *options, const struct setting_list *settings)
{
	if (options->action != ACTION_PROFILE ||
	    (!options->uploads.count && !setting_of(settings, "interval")))
		return false;
	vector__for_each(&options->outputs, path)
		if (strstr(*path, TIME_FIELD))
			return true;
	return false;
}

static int fill_defaults(struct options *options, const struct setting_list *settings)
{
	const struct setting *level = setting_of(settings, "log-level");
	bool is_agent;

	options->keeps_rolling_set = keeps_rolling_set(options, settings);
	is_agent = options->uploads.count || options->keeps_rolling_set;
	if (options->quiet && (!level || setting_of(settings, "quiet")->source >= level->source))
		options->log_level = LOG_LEVEL_ERROR;
	if (options__reads_files(options))
		return 0;
	if (!options->events)
		options->events = events__default();
	options->inuse = options->inuse && options->events & EVENT_BIT(EVENT_ALLOC);
	if (!options->frequency && options->action == ACTION_TOP)
		options->frequency = 49;
	if (!options->frequency)
		options->frequency = is_agent ? 19 : options->arguments ? 997 : 99;
	if (!options->memory_limit && is_agent)
		options->memory_limit = 256 * MIB;
	if (!options->outputs.count && !is_agent && options->action != ACTION_TOP)
		return vector__push(&options->outputs, "ebpfprof.html");
	return 0;
}

static int read_settings(struct setting_list *settings, char **argv, char **environment,
			 struct options *options)
{
	const struct setting *config;
	int err = setting_list__read_flags(settings, argv, options);

	options->help = has_flag(settings, "help");
	options->version = has_flag(settings, "version");
	if (err || options->help || options->version)
		return err;
	err = setting_list__read_environment(settings, environment);
	config = setting_of(settings, "config");
	if (err || !config || !config->value[0] || !applies_to(config->row, options->action))
		return err;
	options->config = config->value;
	return setting_list__read_file(settings, options->config);
}

int option_parser__parse(char **argv, char **environment, struct options *out)
{
	struct setting_list settings = { .texts = &out->texts };
	int err;

	*out = (struct options){
		.max_depth = 4096,
		.alloc_interval = 512 * KIB,
		.interval_ns = 15 * SECOND,
		.output_size = 1024 * MIB,
		.fail_above = -1,
		.log_level = LOG_LEVEL_INFO,
	};
	err = read_settings(&settings, argv, environment, out);
	if (!err && !out->help && !out->version) {
		err = apply_all(out, &settings);
		if (!err)
			err = check(out, &settings);
		if (!err)
			err = fill_defaults(out, &settings);
	}
	if (err == -ENOMEM)
		log_error("out of memory");
	vector__free(&settings.list);
	return err;
}
