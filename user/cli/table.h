/* `ebpfprof table FILE [ADDRESS]` */
#pragma once

/* argv[0] is "table". Returns the exit status. */
int table__main(int argc, char **argv);
