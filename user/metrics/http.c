#include "user/metrics/http.h"

#include <stdlib.h>
#include <string.h>

bool http__is_whole(const char *request)
{
	return strstr(request, "\r\n\r\n") || strstr(request, "\n\n");
}

static struct http_reply refuse(FILE *body, const char *status)
{
	fprintf(body, "%s\n", status);
	return (struct http_reply){ status, "text/plain" };
}

static struct http_reply route(char *request, http_handler *handler, void *context, FILE *body)
{
	char *line = strsep(&request, "\r\n");
	const char *method = strsep(&line, " ");
	char *target = strsep(&line, " ");

	if (!line || strncmp(line, "HTTP/1.", strlen("HTTP/1.")) != 0)
		return refuse(body, "400 Bad Request");
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return refuse(body, "405 Method Not Allowed");
	return handler(context, strsep(&target, "?"), body);
}

char *http__respond(char *request, http_handler *handler, void *context)
{
	bool head_only = strncmp(request, "HEAD ", strlen("HEAD ")) == 0;
	char *body = NULL, *response;
	size_t body_size = 0;
	FILE *stream = open_memstream(&body, &body_size);
	struct http_reply reply;

	if (!stream)
		return NULL;
	reply = http__is_whole(request) ? route(request, handler, context, stream)
					: refuse(stream, "431 Request Header Fields Too Large");
	if (fclose(stream) ||
	    asprintf(&response,
		     "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
		     "Allow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
		     reply.status, reply.content_type, body_size, head_only ? "" : body) < 0)
		response = NULL;
	free(body);
	return response;
}
