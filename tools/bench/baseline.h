#pragma once

#define BASELINE_MAX_FRAMES 1024

struct baseline_buffer {
	__u64 samples, bytes;
	__u64 stack[BASELINE_MAX_FRAMES];
};
