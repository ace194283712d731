#!/bin/sh
# Fills the folder $1 with a program and some lines of kallsyms.
set -eu
echo 'int main(void) { return 0; }' | gcc -xc -s -Wl,-rpath,/opt -o "$1/program" -
printf '%s\n' 'ffffffff81000000 T _stext' 'ffffffff81000008 t work' 'ffffffff82000000 T _etext' \
	'ffffffffc0000000 t probe	[module]' >"$1/kallsyms"
