#!/bin/sh
# Pieces of real CFI, of an even size for x86-64 and an odd one for arm64.
set -eu

pieces() {
	"$1objcopy" -O binary -j .eh_frame "$("$1gcc" -print-file-name=libgcc_s.so.1)" "$3.all"
	tail -c 4000 "$3.all" | split -b "$2" - "$3"
	rm "$3.all"
}

pieces '' 200 "$1/host-"
pieces aarch64-linux-gnu- 201 "$1/arm64-"
