#pragma once

#include <stdio.h>

void help__print(FILE *stream);

/*
 * For generating the man page and shell completion: a line an option, with these fields between
 * tabs: heading, name, letter, value's name, variable, completion, choices, help.
 */
void help__list_options(FILE *stream);
