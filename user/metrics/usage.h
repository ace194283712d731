#pragma once

/* Sets the metrics of our own CPU time, memory and descriptors. Any thread may call it. */
void usage__measure(void);
