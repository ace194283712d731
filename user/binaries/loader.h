/* Private to this folder: the thread that compiles the queued files and loads their tables. */
#pragma once

/* The argument is the struct binaries. */
void loader__run(void *argument);
