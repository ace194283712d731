#!/bin/sh
# Small libraries that pass for CPython, with each kind of hash table, for Ruby, Perl and PHP.
set -eu
folder=$1
workloads=$(dirname "$0")/../../workloads
set -- -O2 -s -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro

for compiler in gcc aarch64-linux-gnu-gcc; do
	$compiler "$@" "$workloads/python/impostor.c" -DMINOR=12 -Wl,--hash-style=gnu \
		-o "$folder/$compiler-3.12"
	$compiler "$@" "$workloads/python/impostor.c" -DMINOR=13 -Wl,--hash-style=sysv \
		-o "$folder/$compiler-3.13"
	$compiler "$@" "$workloads/ruby/impostor.c" -o "$folder/$compiler-ruby"
done
# shellcheck disable=SC2016 # for Perl
core=$(/usr/bin/perl -MConfig -e 'print $Config{archlibexp}')/CORE
gcc "$@" "$workloads/perl/unthreaded.c" -w -D_GNU_SOURCE -I"$core" -o "$folder/gcc-perl"
php=${EBPFPROF_DEV_CACHE:-/var/cache/ebpfprof-dev}/runtimes/php-8.5/include/php
for model in global-dynamic initial-exec; do
	gcc "$@" "$workloads/php/engine.c" -w -D_GNU_SOURCE -DZTS -DMODEL="\"$model\"" -I"$workloads" \
		-I"$php" -I"$php/main" -I"$php/Zend" -I"$php/TSRM" -o "$folder/gcc-php-$model"
done
