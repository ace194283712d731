#!/bin/sh
# Small files with each kind of CFI, for both architectures.
set -eu
folder=$1
set -- -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro \
	"$(dirname "$0")/../../workloads/judged/boost_fiber.c"

for compiler in gcc aarch64-linux-gnu-gcc; do
	$compiler "$@" -s -o "$folder/$compiler-eh-frame"
	$compiler "$@" -g1 -gz -fno-asynchronous-unwind-tables -fno-unwind-tables \
		-o "$folder/$compiler-debug-frame"
done
