#!/bin/sh
# shellcheck shell=dash
# Usage: scenarios.sh RESULTS_FOLDER STRESS_SECONDS MIX SCENARIO...
# Runs inside a guest, where the programs are in /opt. It only records: the tests judge.
results=$1 stress_seconds=$2 mix=$3
shift 3
scenarios=" $* "
export EBPFPROF_DEV_COUNT_VERIFIED=1

cd /opt || exit

is_wanted() {
	[ "${scenarios#* "$1" }" != "$scenarios" ]
}

# The variable has every runtime's step loaded at the start. This runs a command without it.
as_users_do() (
	unset EBPFPROF_DEV_COUNT_VERIFIED
	"$@"
)

# Usage: record NAME ARGUMENT...; $as is a program to run the profiler under.
record() {
	is_wanted "$1" || return 0
	out=$results/$1
	shift
	mkdir -m 777 "$out"
	${as:-} ./ebpfprof -o "$out/{event}.folded" --stats "$out/stats.json" "$@" \
		>"$out/stdout" 2>"$out/stderr"
	echo $? >"$out/status"
}

# The container's program exists only on its overlay, and its libc is another inode than ours.
make_container() {
	mkdir -p /container/lower/usr /container/upper /container/work /container/root
	cp -a /lib /lib64 /container/lower
	cp -a /usr/lib /usr/lib64 /container/lower/usr
	cp plain /container/upper/contained
	mount -t overlay -o lowerdir=/container/lower,upperdir=/container/upper,workdir=/container/work \
		overlay /container/root
	mkdir /sys/fs/cgroup/container
}

for name in deep signals threads clocks events brief late early; do
	ln plain $name
done

# The shell is static, so `early` runs until libc has a table: no shape's samples wait for that.
# shellcheck disable=SC2016 # for the inner shell
record shapes -F 199 --log-level debug --split-by thread -- sh -c '
	for _ in $(seq 100); do
		grep -q "^ebpfprof: loaded the table of .*/libc" /proc/self/fd/2 && break
		./early 100
	done
	./plain 500; ./signals 500; ./threads 300; ./clocks 500; ./gopher
	for _ in $(seq 100); do ./brief 1; done'

# An emulator needs so long for this walk that a higher rate would meet the time budget.
record deep -F 5 --max-depth 16384 -- ./deep 2000

is_wanted container && make_container
record container -F 199 --cgroup /sys/fs/cgroup/container -- sh -c '
	echo $$ >/sys/fs/cgroup/container/cgroup.procs
	exec unshare -mpf chroot /container/root /contained 1500'

echo 3 >/proc/sys/kernel/perf_event_paranoid
as=./least_privilege record refused -- ./plain 1
echo 2 >/proc/sys/kernel/perf_event_paranoid
(ulimit -l 0 && as=./least_privilege record locked -- ./plain 1)
# A kernel that counts BPF memory as locked memory needs some, and no other does.
if is_wanted locked; then ulimit -l unlimited; else ulimit -l 0; fi
as=./least_privilege as_users_do record unprivileged -F 199 -- ./plain 500

EBPFPROF_DEV_WITHOUT=$mix record mixed -F 199 -- ./plain 500

# The second CPU is away at the start, then comes, goes and comes again.
online=/sys/devices/system/cpu/cpu1/online
is_wanted hotplug && echo 0 >$online
record hotplug -F 199 --split-by pid -- sh -c "
	echo 1 >$online; sleep 2; taskset 2 ./late 500
	echo 0 >$online
	echo 1 >$online; sleep 2; taskset 2 ./late 500"

# As the command itself, it has its tables and probes before it starts.
# The other options load the programs that no run above does.
record events -e offcpu --wakers -e alloc --inuse -e cpu -F 19 --comm nothing --log-level debug -- ./events 1000

# Without hugetlb pages, x86-64 has one hook at a fault.
record one_hook -e rss -- ./grow rereads_huge_pages leaks leaks_huge_pages

echo 8 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
# The search for the direct map then begins as far down as it can.
mount --bind /dev/null /proc/zoneinfo
as=./least_privilege record memory -e rss -e faults --log-level debug -- ./grow leaks unmaps remaps \
	populates reads_zeros reads_huge_zeros leaks_huge_pages frees_lazily shares leaks_hugetlb
umount /proc/zoneinfo
echo 0 >/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages

# These kernels walk a woken thread at the end of its system call.
record rare_wait -e offcpu -- ./rare_wait callers 5

# It is running already, and one of its threads is asleep.
mkfifo ready
python3 -S shapes.py 1000 >ready 2>/dev/null &
read -r _ <ready
record python -e cpu -e offcpu -F 199 -d 1 -p $!
kill $!

# The command line does not name Python, so its step is loaded late.
# shellcheck disable=SC2016 # for the inner shell
RUN="python3 -S shapes.py 1000" as=./least_privilege as_users_do record unforeseen -F 99 --log-level debug -- sh -c '
	$RUN | (read -r _
		for _ in $(seq 300); do
			grep -q "^ebpfprof: loaded the table of .*/pyth" /proc/self/fd/2 && break
			sleep 1
		done
		./plain 1500
		kill "$(pidof "${RUN%% *}")")'

record stress -F 10000 -- sh -c "
	./churn_left ./libleft.so $stress_seconds &
	./churn_right ./libright.so $stress_seconds && wait \$!"
