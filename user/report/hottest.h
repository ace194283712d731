#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* Prints the functions with the most cost of their own, or for other events the call sites. */
void hottest__print(const struct profile *profile, FILE *stream);
