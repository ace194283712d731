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
build split -gdwarf-4 -gsplit-dwarf
dwp -o package ./*.dwo
for section in $(readelf -SW package | grep -o '\.debug_[a-z_.]*'); do
	objcopy --dump-section "$section=section" package
	objcopy --add-section "$section=section" split
done
rm -f package section ./*.dwo
objcopy --remove-section=.debug_aranges dwarf4
objcopy --strip-debug dwarf5 symbols
xz symbols
objcopy --strip-all --add-section=.gnu_debugdata=symbols.xz --add-gnu-debuglink=dwarf5 dwarf5 mini
rm symbols.xz
