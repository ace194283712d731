/* Filling in a host_finding. */
#pragma once

#include "user/host/host.h"

__attribute__((format(printf, 4, 5))) void finding__set(struct host_finding *finding,
							enum host_verdict verdict, const char *cure,
							const char *detail_format, ...);
