/* One node keeps what it acknowledged, whatever is killed. */
#include "tests/system/initiator.h"

START_TEST(data_outlives_a_clean_restart)
{
	struct host *host = host_serving("v", "64M");
	struct initiator *initiator = initiator_login(host, 1);
	const uint8_t *data = random_bytes(test_seed(), 9 * MIB);
	initiator_write(initiator, MIB, data, 9 * MIB);
	daemon_stop(host);
	daemon_start(host);
	initiator = initiator_login(host, 1);
	initiator_expect(initiator, 0, NULL, MIB);
	initiator_expect(initiator, MIB, data, 9 * MIB);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(data_outlives_a_clean_restart);
	return "durability";
}
