/* As much of HTTP/1 as scrapers and probes need: GET and HEAD, with the headers ignored. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define HTTP_MAX_REQUEST_SIZE 8192

struct http_reply {
	const char *status; /* such as "200 OK" */
	const char *content_type;
};

/* Writes the body for a path, which has no query. */
typedef struct http_reply http_handler(void *context, const char *path, FILE *body);

bool http__is_whole(const char *request);

/*
 * Returns the response, which the caller frees, or NULL without memory. A request that is not whole
 * is refused as too large. The request's text is used up.
 */
char *http__respond(char *request, http_handler *handler, void *context);
