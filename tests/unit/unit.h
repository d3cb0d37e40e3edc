/* What every unit test program shares: it defines unit_add_tests(), and main.c runs them. */
#pragma once

#include <check.h>

/* Adds the program's tests to `tests` and returns the name of its suite. */
const char *unit_add_tests(TCase *tests);
