#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Starts as zeros. Keep one for many small messages: setting it up adds a third to each. */
struct gzip_compressor {
	struct libdeflate_compressor *state;
};

void gzip_compressor__free(struct gzip_compressor *compressor);

/* Returns 0 or a negative errno. The caller frees *out. */
int gzip__compress(struct gzip_compressor *compressor, const void *bytes, size_t size,
		   uint8_t **out, size_t *out_size);

/* A stream that writes what it is given to `to`, gzipped. Closing it leaves `to` open. Or NULL. */
FILE *gzip__open(FILE *to);
