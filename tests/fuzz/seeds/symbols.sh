#!/bin/sh
# Small files, each with another kind of debug data.
set -eu
workloads=$(realpath "$(dirname "$0")/../../workloads/symbols")
cd "$1"

build() {
	name=$1
	shift
	gcc -O2 -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro "$@" \
		"$workloads/inlined.c" -o "$name"
}

build dwarf5 -g
build dwarf4 -gdwarf-4 -fcf-protection -Wl,-z,ibtplt
build zlib -g -gz
build split -g -gsplit-dwarf
objcopy --remove-section=.debug_aranges dwarf4
objcopy --strip-debug dwarf5 symbols
xz symbols
objcopy --strip-all --add-section=.gnu_debugdata=symbols.xz --add-gnu-debuglink=dwarf5 dwarf5 mini
rm symbols.xz
