#include "user/host/finding.h"

#include <stdarg.h>
#include <stdio.h>

void finding__set(struct host_finding *finding, enum host_verdict verdict, const char *cure,
		  const char *detail_format, ...)
{
	va_list arguments;

	finding->verdict = verdict;
	snprintf(finding->cure, sizeof(finding->cure), "%s", cure);
	va_start(arguments, detail_format);
	vsnprintf(finding->detail, sizeof(finding->detail), detail_format, arguments);
	va_end(arguments);
}
