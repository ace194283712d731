/* Private to this folder: the thread that compiles the queued files and loads their tables. */
#pragma once

void loader__run(void *binaries);
