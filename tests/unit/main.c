#include "tests/unit/unit.h"

#include <stdlib.h>

/* Only ends a test that hangs; generous, because a loaded machine must not fail one. */
#define TEST_TIMEOUT_S 120

int main(void)
{
	TCase *tests = tcase_create("all");
	tcase_set_timeout(tests, TEST_TIMEOUT_S);
	Suite *suite = suite_create(unit_add_tests(tests));
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	int failed_count = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed_count == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
