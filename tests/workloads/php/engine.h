/* What host.c asks of engine.c. */
#pragma once

void engine__start(void);

/* Spins for ever in job_NUMBER, after a call of `ready`. */
void engine__run(int number, const char *damage, void (*ready)(void));
