/*
 * Which runtimes a command line is likely to start. A wrong guess costs only time: at the start if
 * it has too many, and a tenth of a second of `table-pending` samples if it has too few.
 */
#pragma once

/* Returns a set of RUNTIME_BIT(). */
unsigned int forecast__runtimes(char *const *argv);
