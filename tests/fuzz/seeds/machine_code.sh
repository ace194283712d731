#!/bin/sh
# Fills the folder $1 with compiled code for each architecture.
set -eu
for prefix in '' aarch64-linux-gnu-; do
	"${prefix}gcc" -O2 -xc -c -o "$1/object" - <<-'SOURCE'
		__attribute__((noipa)) int use(char *bytes) { return *bytes; }
		__attribute__((noipa, noreturn)) void stop(void) { for (;;) use(0); }
		int grows(int size) { char a[size]; _Alignas(64) char b[64]; return use(a) + use(b); }
		int large(int fail) { char a[70000]; if (fail) stop(); return use(a); }
		int switches(int choice, char *a) {
			switch (choice) {
			case 0: return use(a) + 1;
			case 1: return use(a + 1) * 3;
			case 2: return use(a + 2) - 5;
			case 3: return use(a + 3);
			case 4: stop();
			}
			return 0;
		}
	SOURCE
	"${prefix}objcopy" -O binary -j .text "$1/object" "$1/${prefix}code"
done
rm "$1/object"
