#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"

/* UTF-8 never has this byte, so it can stand for the format's own newlines. */
#define OWN_NEWLINE '\xff'

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum log_level threshold = LOG_LEVEL_INFO;
static bool status_shown;

void log__set_level(enum log_level level)
{
	threshold = level;
}

bool log__enabled(enum log_level level)
{
	return level <= threshold;
}

/* Marks the format's newlines with a pair of bytes that no argument is likely to hold. */
static void mark_newlines(char *marked, size_t size, const char *format)
{
	size_t length = 0;

	for (; *format && length + 3 < size; format++) {
		if (*format == '\n')
			marked[length++] = OWN_NEWLINE;
		marked[length++] = *format;
	}
	marked[length] = '\0';
}

static void neutralize_lines(char *text)
{
	static const char separator[] = { OWN_NEWLINE, '\n', '\0' };
	char *end;

	while ((end = strstr(text, separator))) {
		*end = '\0';
		text__neutralize(text);
		text += strlen(text);
		memmove(text, end + 1, strlen(end + 1) + 1);
		text++;
	}
	text__neutralize(text);
}

void log__write(enum log_level level, const char *format, ...)
{
	char marked[2048], text[4096];
	int saved_errno = errno;
	va_list arguments;

	if (!log__enabled(level))
		return;
	mark_newlines(marked, sizeof(marked), format);
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), marked, arguments);
	va_end(arguments);
	neutralize_lines(text);

	pthread_mutex_lock(&lock);
	fprintf(stderr, "%sebpfprof: %s%s\n", status_shown ? ERASE_LINE : "",
		level == LOG_LEVEL_WARN ? "warning: " : "", text);
	status_shown = false;
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

void log__status(const char *line)
{
	pthread_mutex_lock(&lock);
	if (line || status_shown)
		fprintf(stderr, ERASE_LINE "%s", line ? line : "");
	status_shown = line != NULL;
	pthread_mutex_unlock(&lock);
}
