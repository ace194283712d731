"""Measures what ebpfprof costs. `make bench` runs it; docs/performance.md gives the method."""
