/* Any request gets a response, and a handler sees nothing but a path. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "user/metrics/http.h"

static struct http_reply echo(void *context, const char *path, FILE *body)
{
	(void)context;
	assert(!strpbrk(path, " ?\r\n"));
	fputs(path, body);
	return (struct http_reply){ "200 OK", "text/plain" };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *request = strndup((const char *)data, size);
	char *response = http__respond(request, echo, NULL);

	assert(response && http__is_whole(response));
	free(response);
	free(request);
	return 0;
}
