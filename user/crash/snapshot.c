#include "user/crash/snapshot.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"

const char *snapshot__signal_name(int number)
{
	static const char *const names[] = {
		[SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS",   [SIGILL] = "SIGILL",
		[SIGFPE] = "SIGFPE",   [SIGABRT] = "SIGABRT", [SIGTRAP] = "SIGTRAP",
		[SIGSYS] = "SIGSYS",
	};

	return number > 0 && number <= SIGSYS ? names[number] : NULL;
}

static bool transfer(int socket, short event, char *bytes, size_t size, uint64_t deadline)
{
	while (size) {
		struct pollfd wanted = { socket, event, 0 };
		int ready = poll(&wanted, 1, clock__milliseconds_until(deadline));
		ssize_t moved = -1;

		if (!ready || clock__monotonic() > deadline)
			return false;
		if (ready > 0 && event == POLLOUT)
			moved = send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
		else if (ready > 0)
			moved = recv(socket, bytes, size, MSG_DONTWAIT);
		if (moved < 0 && (errno == EINTR || errno == EAGAIN))
			continue;
		if (moved <= 0)
			return false;
		bytes += moved;
		size -= (size_t)moved;
	}
	return true;
}

bool snapshot__send(int socket, const void *bytes, size_t size, uint64_t deadline)
{
	return transfer(socket, POLLOUT, (char *)bytes, size, deadline);
}

bool snapshot__receive(int socket, void *bytes, size_t size, uint64_t deadline)
{
	return transfer(socket, POLLIN, bytes, size, deadline);
}
