#!/bin/sh
# shellcheck shell=dash
# Usage: arm64_interpreters.sh RESULTS_FOLDER "NAME PROGRAM ARGUMENT..."...
# Runs inside a guest, where /system has the interpreters. It only records: the tests judge.
# Loading takes an emulator long, so one profiler sees them all, and they take turns.
results=$1
shift
mount --bind /dev /system/dev
mount -t proc proc /system/proc

await() {
	until grep -qs "$1" "$2"; do
		kill -0 $! || exit
		sleep 0.1
	done
}

# The link gives the process its name.
start() {
	name=$1 program=$2
	shift 2
	ln -s "$program" "/system/usr/bin/$name"
	chroot /system "/usr/bin/$name" "$@" >"$results/$name.out" &
	await ready "$results/$name.out"
	kill -STOP $!
	pids="${pids:+$pids }$!"
}

for each; do
	# shellcheck disable=SC2086 # a list of words
	start $each
done
/ebpfprof -p "$(echo "$pids" | tr ' ' ,)" -F 199 --no-inline -o "$results/all.pb.gz" \
	-o "$results/all.folded" 2>"$results/stderr" &
await profiling "$results/stderr"
for pid in $pids; do
	kill -CONT "$pid"
	sleep 2
	kill -STOP "$pid"
done
kill -INT $!
wait $!
