/* OTLP in protobuf: its settings, how to read a reply, and a crash as a log record. */
#include "user/upload/backends/otlp.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/log.h"
#include "base/macros.h"
#include "user/formats/gzip.h"
#include "user/upload/backends/otlp_endpoint.h"
#include "user/upload/crash_report.h"
#include "user/upload/target/options.h"
#include "user/upload/target/url.h"
#include "user/upload/transport/reply.h"

#define SEVERITY_FATAL 21

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && strchr(" \t", end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* "key=value,key=value", percent-encoded. */
static int read_pairs(struct target *target, const char *variable,
		      int (*add)(struct target *target, const char *key, const char *value))
{
	char *copy = strdup(target__variable(target, variable) ?: ""), *rest = copy, *value;
	int err = copy ? 0 : -ENOMEM;

	while (!err && (value = strsep(&rest, ","))) {
		char *key = trim(strsep(&value, "="));

		if (value) {
			value = trim(value);
			url__decode(key);
			url__decode(value);
			err = add(target, key, value);
		} else if (*key) {
			err = -EINVAL;
		}
	}
	free(copy);
	if (err != -EINVAL)
		return err;
	log_error("%s must be KEY=VALUE pairs with commas between", variable);
	return -EUSAGE;
}

static int add_header(struct target *target, const char *key, const char *value)
{
	return credentials__set_header(&target->credentials, target__format(target, "%s", key),
				       target__format(target, "%s", value));
}

static int add_attribute(struct target *target, const char *key, const char *value)
{
	int err = labels__add_given(target, &target->default_labels, key, value);

	if (err == -EINVAL)
		log_warn(
			"OTEL_RESOURCE_ATTRIBUTES: leaving out '%s', which cannot be a label's key",
			key);
	return err == -EINVAL ? 0 : err;
}

static int read_timeout(struct target *target, const char *variable)
{
	const char *text = target__variable(target, variable);
	unsigned long milliseconds;
	char *end;

	if (!text)
		return 0;
	milliseconds = strtoul(text, &end, 10);
	if (*end || milliseconds > INT32_MAX) {
		log_error("%s must be a number of milliseconds", variable);
		return -EUSAGE;
	}
	target->limits.timeout = milliseconds * MILLISECOND ?: target->limits.timeout;
	return 0;
}

static int read_environment(struct target *target)
{
	static const struct label options[] = {
		{ "ca-file", "CERTIFICATE" },
		{ "cert-file", "CLIENT_CERTIFICATE" },
		{ "key-file", "CLIENT_KEY" },
		{ "compression", "COMPRESSION" },
	};
	const char *service = target__variable(target, "OTEL_SERVICE_NAME");
	int err = read_pairs(target, otlp__variable_for(target, "HEADERS"), add_header);

	target->may_be_pyroscope = true;
	err = err ?: read_pairs(target, "OTEL_RESOURCE_ATTRIBUTES", add_attribute);
	err = err ?: add_attribute(target, "service", service ?: "");
	for (size_t i = 0; !err && i < ARRAY_SIZE(options); i++)
		err = options__apply_variable(target, options[i].key,
					      otlp__variable_for(target, options[i].value));
	return err ?: read_timeout(target, otlp__variable_for(target, "TIMEOUT"));
}

/* Sets those that no option has. Pyroscope's are as in pyroscope.c; a collector's gRPC takes 4 MiB.
 */
static void complete_limits(struct limits *limits, bool for_pyroscope)
{
	limits->max_size = limits->max_size ?: (for_pyroscope ? MIB : 2 * MIB);
	limits->rate = limits->rate ?: (for_pyroscope ? 2 * MIB : 8 * MIB);
	limits->max_samples = limits->max_samples ?: (for_pyroscope ? 16000 : UINT32_MAX);
	limits->max_depth = limits->max_depth ?: (for_pyroscope ? 1000 : UINT32_MAX);
	limits->connections = limits->connections ?: (for_pyroscope ? 32 : 4);
}

static int locate(struct target *target, const char *url)
{
	complete_limits(&target->limits, target->may_be_pyroscope);
	return otlp__locate(target, url);
}

Otlp__AnyValue otlp__value(const char *text, int64_t number)
{
	Otlp__AnyValue value = OTLP__ANY_VALUE__INIT;

	if (text) {
		value.value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
		value.string_value = (char *)text;
	} else {
		value.value_case = OTLP__ANY_VALUE__VALUE_INT_VALUE;
		value.int_value = number;
	}
	return value;
}

Otlp__Scope otlp__scope(const struct target *target)
{
	Otlp__Scope scope = OTLP__SCOPE__INIT;

	scope.name = "ebpfprof";
	scope.version = (char *)target->version;
	return scope;
}

/* Appends a message that has this one attribute. `list` and `count` are its fields. */
static int append_attribute(message_bytes *out, const ProtobufCMessage *message,
			    Otlp__KeyValue ***list, size_t *count, const char *key,
			    Otlp__AnyValue value)
{
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT, *pairs = &pair;
	int err;

	pair.key = (char *)key;
	pair.value = &value;
	*list = &pairs;
	*count = 1;
	err = message__append(out, message);
	*list = NULL;
	*count = 0;
	return err;
}

#define APPEND_ATTRIBUTE(out, message, key, text, number)                                      \
	append_attribute(out, &(message).base, &(message).attributes, &(message).n_attributes, \
			 key, otlp__value(text, number))

int otlp__pack_resource(const label_list *labels, uint32_t pid, message_bytes *out)
{
	Otlp__Resource resource = OTLP__RESOURCE__INIT;

	vector__for_each(labels, label)
		if (APPEND_ATTRIBUTE(out, resource, label->key, label->value, 0))
			return -ENOMEM;
	if (!pid || labels__get(labels, "process.pid"))
		return 0;
	return APPEND_ATTRIBUTE(out, resource, "process.pid", NULL, pid);
}

int otlp__add_request(const struct target *target, enum route route, const message_bytes *body,
		      size_t cost, struct request_batch *batch)
{
	struct request request = { .route = route,
				   .lines = "Content-Type: application/x-protobuf\n",
				   .body = body->items,
				   .body_size = body->count,
				   .cost = cost };
	struct gzip_compressor compressor = {};
	uint8_t *compressed = NULL;
	int err = 0;

	if (!target->uncompressed) {
		err = gzip__compress(&compressor, body->items, body->count, &compressed,
				     &request.body_size);
		gzip_compressor__free(&compressor);
		request.lines = "Content-Type: application/x-protobuf\nContent-Encoding: gzip\n";
		request.body = compressed;
	}
	err = err ?: request_batch__add(batch, &request);
	free(compressed);
	return err;
}

static int pack_log_record(const struct crash_report *report, message_bytes *out)
{
	const struct crash_thread *thread = report->threads.items;
	Otlp__LogRecord record = OTLP__LOG_RECORD__INIT, more = OTLP__LOG_RECORD__INIT;
	Otlp__AnyValue body = otlp__value(report->summary, 0);
	int err;

	record.time_unix_nano = record.observed_time_unix_nano = report->time;
	record.severity_number = SEVERITY_FATAL;
	record.severity_text = "FATAL";
	record.body = &body;
	err = message__append(out, &record.base);
	err = err ?: APPEND_ATTRIBUTE(out, more, "exception.type", report->signal_name, 0);
	err = err ?: APPEND_ATTRIBUTE(out, more, "exception.message", report->summary, 0);
	err = err ?: APPEND_ATTRIBUTE(out, more, "exception.stacktrace", report->text, 0);
	err = err ?: APPEND_ATTRIBUTE(out, more, "thread.name", thread->name, 0);
	return err ?: APPEND_ATTRIBUTE(out, more, "thread.id", NULL, thread->tid);
}

static int pack_logs(const struct target *target, const message_bytes *resource,
		     const message_bytes *record, message_bytes *out)
{
	Otlp__LogsRequest request = OTLP__LOGS_REQUEST__INIT;
	Otlp__ResourceLogs by_resource = OTLP__RESOURCE_LOGS__INIT, *resources = &by_resource;
	Otlp__ScopeLogs by_scope = OTLP__SCOPE_LOGS__INIT, *scopes = &by_scope;
	Otlp__Scope scope = otlp__scope(target);
	ProtobufCBinaryData records = { record->count, record->items };

	by_scope.scope = &scope;
	by_scope.log_records = &records;
	by_resource.resource = (ProtobufCBinaryData){ resource->count, resource->items };
	by_resource.scope_logs = &scopes;
	request.resource_logs = &resources;
	request.n_resource_logs = by_resource.n_scope_logs = by_scope.n_log_records = 1;
	return message__append(out, &request.base);
}

static int encode_crash(const struct encoder *encoder, const struct crash_report *report,
			struct request_batch *batch)
{
	message_bytes resource = {}, record = {}, body = {};
	label_list labels = {};
	int err = labels__of_workload(encoder->target, NULL, NULL, &labels);

	err = err ?: labels__set(&labels, "process.executable.name", "ebpfprof");
	err = err ?: otlp__pack_resource(&labels, (uint32_t)report->pid, &resource);
	err = err ?: pack_log_record(report, &record);
	err = err ?: pack_logs(encoder->target, &resource, &record, &body);
	err = err ?: otlp__add_request(encoder->target, ROUTE_CRASH, &body, body.count, batch);
	vector__free(&body);
	vector__free(&record);
	vector__free(&resource);
	vector__free(&labels);
	return err;
}

static bool is_retryable(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
}

/* A message is shorter than the body that held it. A proxy's error is text, and stays. */
static bool read_reply(long status, char *body, size_t size)
{
	Otlp__Response *response;
	Otlp__PartialSuccess *partial;
	bool rejected;

	if (status >= 300) {
		Otlp__Status *failure = otlp__status__unpack(NULL, size, (uint8_t *)body);

		if (failure && *failure->message)
			snprintf(body, size + 1, "%s", failure->message);
		otlp__status__free_unpacked(failure, NULL);
		return false;
	}
	response = otlp__response__unpack(NULL, size, (uint8_t *)body);
	partial = response ? response->partial_success : NULL;
	snprintf(body, size + 1, "%s", partial ? partial->error_message : "");
	rejected = partial && partial->rejected > 0;
	otlp__response__free_unpacked(response, NULL);
	return rejected;
}

#define OLD_PYROSCOPE "it is probably Pyroscope before 1.20: upgrade it, or use --upload pyroscope"

/* Failures whose status misleads or says too little, by the words of the backends' own code. */
static const struct {
	const char *words;
	long status;
	const char *cure;
} known_failures[] = {
	{ "proto: wrong wireType", 400,
	  "it is probably built on OTLP 1.9 or older, and profiles need Collector 0.148 or later" },
	{ "sample values length mismatch", 400, OLD_PYROSCOPE },
	{ "could not access link at index", 400, OLD_PYROSCOPE },
	/* Pyroscope says this with 500 before 2.2, and by gRPC without RetryInfo. */
	{ "push rate limit", 429,
	  "lower the upload option otlp.rate, or raise Pyroscope's ingestion_rate_mb" },
	/* With 503, though no later try can succeed. */
	{ "expected sampling type of", 400,
	  "Elasticsearch's exporter takes only CPU profiles, so send it no other event" },
};

static void diagnose(struct reply *reply)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_failures); i++) {
		if (strstr(reply->body, known_failures[i].words)) {
			reply->status = known_failures[i].status;
			reply->cure = known_failures[i].cure;
		}
	}
}

const struct backend otlp_backend = {
	.kind = "otlp",
	.limits = {
		/* The rest depend on an option: see complete_limits(). */
		.max_age = SECOND * 3600 * 24,
		.timeout = 10 * SECOND,
	},
	.group = GROUP_ALL,
	.wants_times = true,
	.label_rules.names = { "host.name", "service.name", "systemd.unit", "container.id",
			       "k8s.container.name", "k8s.pod.name", "k8s.namespace.name" },
	.read_environment = read_environment,
	.locate = locate,
	.prepare = otlp__arrange_rows,
	.encode = otlp__encode_profiles,
	.encode_crash = encode_crash,
	.is_retryable = is_retryable,
	.read_reply = read_reply,
	.diagnose = diagnose,
};
