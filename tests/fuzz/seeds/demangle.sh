#!/bin/sh
# The symbols of the unit test.
set -eu
grep -o '"[_a-z][^" ]*"' "$(dirname "$0")/../../unit/test_demangle.c" | tr -d '"' |
	while read -r symbol; do
		printf %s "$symbol" >"$1/$(printf %s "$symbol" | cksum | cut -d' ' -f1)"
	done
