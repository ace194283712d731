/* What one process's stacks will lack: its runtime's switches, and each file that it has mapped. */
#pragma once

#include <sys/types.h>

#include "user/doctor/file_check.h"

struct processes;

/* Appends to the array `reports`. Logs why it fails. */
int process_check__run(const struct file_check_config *config, struct processes *processes,
		       pid_t pid, json_t *reports);
