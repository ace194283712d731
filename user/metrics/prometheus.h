#pragma once

#include <stdio.h>

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Writes the registry in Prometheus' text format. */
void prometheus__write(FILE *stream);
