/*
 * Answers GET and HEAD on a thread of its own, one request a connection. It bounds its clients'
 * number, size and time, and a newcomer displaces the oldest, so idle ones cannot lock it up.
 */
#pragma once

#include <netdb.h>
#include <stdio.h>

struct http_reply {
	const char *status; /* such as "200 OK" */
	const char *content_type;
};

/* Writes the body for a path, which has no query. Called on the server's thread. */
typedef struct http_reply http_handler(void *context, const char *path, FILE *body);

struct http_server;

/* Listens on one of the addresses. Returns 0 or a negative errno. */
int http_server__open(const struct addrinfo *addresses, http_handler *handler, void *context,
		      struct http_server **out);
void http_server__close(struct http_server *server);

unsigned http_server__port(const struct http_server *server);
