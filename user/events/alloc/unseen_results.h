/*
 * Private to this folder: counts the sampled calls whose block --inuse has never learnt, since
 * they left by a way that has no probe.
 */
#pragma once

#include <stdint.h>

struct programs;

/* It may be too low while calls are being sampled, and is never too high. */
uint64_t unseen_results__count(const struct programs *programs);
