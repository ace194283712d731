#!/bin/sh
# Usage: scenario.sh RESULTS_FOLDER
# Runs inside a guest, and does what an operator would. It only records: the tests judge.
set -eu
cd "$1"

# Usage: await COMMAND...
await() {
	for _ in $(seq 120); do
		! "$@" || return 0
		sleep 2
	done
	journalctl -u ebpfprof
	echo "gave up waiting for: $*"
	return 1
}

journal_has() {
	journalctl -u ebpfprof -o cat | grep -q "$1"
}

# An emulator takes several intervals to compile the system's tables.
copy_settled_profile() {
	cp /var/lib/ebpfprof/last.folded . 2>/dev/null && grep -q leaf last.folded &&
		! grep -q 'table-pending.*;leaf' last.folded
}

dpkg -i /opt/ebpfprof.deb >/dev/null
systemctl is-enabled ebpfprof >enabled || true
systemd-analyze security ebpfprof.service >exposure

cat >>/etc/ebpfprof/ebpfprof.conf <<EOF
upload = pyroscope=http://localhost:4040
interval = 3s
frequency = 99
output = last.folded
EOF
install -m 600 /dev/null /etc/ebpfprof/environment
echo EBPFPROF_PYROSCOPE_TOKEN=sesame >/etc/ebpfprof/environment
# shellcheck disable=SC2016 # for the inner shell
busybox nc -ll -p 4040 -e /bin/sh -c \
	'timeout 1 cat >>requests; printf "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"' &

systemctl enable -q --now ebpfprof
await journal_has perf_event_paranoid
journalctl -u ebpfprof -o cat >refusal

# Another user's programs, in a folder that only they can enter. One is deleted while it runs.
install -d -m 700 -o daemon /home/private
for name in kept deleted; do
	install -m 700 -o daemon /opt/shapes /home/private/$name
	systemd-run -q --unit $name -p Type=exec -p Nice=10 --uid daemon /home/private/$name 600000
done
rm /home/private/deleted

echo 2 >/proc/sys/kernel/perf_event_paranoid
systemctl restart ebpfprof
await copy_settled_profile
cp "/proc/$(systemctl show -P MainPID ebpfprof)/status" .
await grep -qs POST requests
systemctl stop kept deleted ebpfprof
systemctl show -P Result ebpfprof >result

journalctl -q --rotate --vacuum-time=1ms
systemctl start ebpfprof
await journal_has 'ebpfprof: profiling'
systemctl kill --kill-whom=main -s SEGV ebpfprof
await journal_has 'Main process exited'
journalctl -u ebpfprof -o cat >crash

dpkg --purge ebpfprof >/dev/null
find /etc /usr /var/lib /var/cache -name '*ebpfprof*' >leftovers
