/* --upload-option KIND.NAME=VALUE. These log any failure, and never show a value in doing so. */
#pragma once

struct target;
struct upload_config;

/* Each option must be well formed, and for a kind that is uploaded to. */
int options__check_kinds(const struct upload_config *config);

/* Applies those that are for the target's kind. */
int options__apply(struct target *target, const struct upload_config *config);

/* Sets an option from an environment variable, if that is set. */
int options__apply_variable(struct target *target, const char *name, const char *variable);
