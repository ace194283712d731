/* An upload configuration as one run of bytes, which the handler can pass on as it is. */
#pragma once

#include "base/vector.h"
#include "user/upload/upload.h"

#define SETTINGS_MAX_SIZE (1 << 20)

struct settings {
	VECTOR(char) bytes;
	/* Once unpacked: these point into the bytes. */
	VECTOR(const char *) strings;
	struct upload_config config;
};

int settings__pack(struct settings *settings, const struct upload_config *config);
int settings__unpack(struct settings *settings);
void settings__free(struct settings *settings);
