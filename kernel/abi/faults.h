/* What the faults event's program shares with user space. */
#pragma once

/* A sample's wait_state selects a row of the description's `kinds`. */
enum fault_kind {
	FAULT_MINOR = 1,
	FAULT_MAJOR,
};
