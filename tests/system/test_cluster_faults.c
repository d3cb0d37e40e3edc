/* Three nodes under a checking writer, while one of them fails in every way that the rig has. */
#include "tests/system/rig.h"

#include <poll.h>
#include <string.h>

#define CHECKED_BYTES (16 * MIB)

static struct checker *load_everywhere(struct rig *rig)
{
	struct checker *checker = checker_start(rig->hosts, 3, 1, CHECKED_BYTES);
	for (size_t i = 0; i < 3; i++)
		checker_await(checker, rig->hosts[i]);
	return checker;
}

/* Node a's own copy is compared too, since an owner reads locally. */
static void expect_recovery(struct rig *rig, struct checker *checker)
{
	checker_await(checker, rig->a);
	await_health(rig->a);
	checker_verify(checker, rig->b);
	await_owner(rig->a);
	checker_verify(checker, rig->a);
}

static void fail_the_owner(const char *const *fault, const char *const *remedy)
{
	struct rig *rig = rig_serving(3, "64M");
	struct checker *checker = load_everywhere(rig);
	rig_words(rig, fault);
	WAIT_UNTIL(!sees_node_up(rig->b, "a"));
	checker_await(checker, rig->b);
	checker_await(checker, rig->c);
	WAIT_UNTIL(health_is(rig->c, "degraded"));
	rig_words(rig, remedy);
	expect_recovery(rig, checker);
}

START_TEST(the_owner_is_killed)
{
	fail_the_owner(WORDS("kill", "a"), WORDS("start", "a"));
}
END_TEST

START_TEST(only_the_owners_daemon_is_killed)
{
	fail_the_owner(WORDS("kill", "a", "sdstored"), WORDS("start", "a"));
}
END_TEST

START_TEST(the_owner_is_frozen)
{
	fail_the_owner(WORDS("freeze", "a"), WORDS("thaw", "a"));
}
END_TEST

START_TEST(s14_the_owner_hangs_while_its_corosync_lives)
{
	fail_the_owner(WORDS("freeze", "a", "sdstored"), WORDS("thaw", "a"));
}
END_TEST

START_TEST(s14_the_owners_corosync_is_killed)
{
	fail_the_owner(WORDS("kill", "a", "corosync"), WORDS("start", "a"));
}
END_TEST

START_TEST(s14_the_owners_corosync_never_reports_the_loss)
{
	fail_the_owner(WORDS("freeze", "a", "corosync"), WORDS("thaw", "a"));
}
END_TEST

START_TEST(s10_the_owner_is_cut_off_one_way)
{
	fail_the_owner(WORDS(_i == 0 ? "mute" : "deafen", "a"), WORDS("heal"));
}
END_TEST

START_TEST(s10_a_minority_serves_nothing_and_says_why)
{
	struct rig *rig = rig_serving(3, "64M");
	struct checker *checker = load_everywhere(rig);
	struct initiator *minority = initiator_login(rig->a, 1);
	RIG(rig, "cut", "a");
	initiator_write(initiator_login(rig->b, 1), 32 * MIB, random_bytes(1, 4096), 4096);
	unsigned answer = initiator_try(
		minority, scsi_cdb_read16(32 * MIB / 512, 4096, 512, 0, 0, 0, 0, 0), NULL);
	ck_assert_msg(answer_is_passing(answer) || answer == ANSWER_DISCONNECTED, "%06x", answer);
	checker_await(checker, rig->c);
	WAIT_UNTIL(strcasestr(problems_of(rig->a), "no quorum") != NULL);
	ck_assert(health_is(rig->a, "unavailable"));
	ck_assert_int_eq(SDADMIN(rig->a, "volume", "create", "w", "1M").status, 2);

	RIG(rig, "heal");
	expect_recovery(rig, checker);
	initiator_expect(initiator_login(rig->a, 1), 32 * MIB, random_bytes(1, 4096), 4096);
}
END_TEST

START_TEST(every_corosync_restarts_under_the_daemons)
{
	struct rig *rig = rig_serving(3, "64M");
	struct checker *checker = load_everywhere(rig);
	RIG(rig, "restart", "all", "corosync");
	expect_recovery(rig, checker);
}
END_TEST

START_TEST(each_node_restarts_in_turn)
{
	struct rig *rig = rig_serving(3, "64M");
	struct checker *checker = load_everywhere(rig);
	for (size_t i = 0; i < 3; i++) {
		const struct host *leaving = rig->hosts[i];
		const struct host *staying = rig->hosts[(i + 1) % 3];
		SDADMIN_PATIENTLY(staying, "node", "ok-to-stop", leaving->name);
		RIG(rig, "stop", leaving->name);
		checker_await(checker, staying);
		ck_assert_int_ne(SDADMIN(staying, "node", "ok-to-stop", staying->name).status, 0);
		RIG(rig, "start", leaving->name);
		checker_await(checker, leaving);
	}
	expect_recovery(rig, checker);
}
END_TEST

START_TEST(s11_a_second_node_fails_while_the_first_catches_up)
{
	struct rig *rig = rig_serving(3, "64M");
	struct checker *checker = load_everywhere(rig);
	RIG(rig, "kill", "c", "sdstored");
	checker_await(checker, rig->b);
	const uint8_t *data = random_bytes(test_seed(), 48 * MIB);
	initiator_write(initiator_login(rig->b, 1), 16 * MIB, data, 48 * MIB);
	RIG(rig, "start", "c");
	RIG(rig, "kill", "a", "sdstored");
	checker_await(checker, rig->c);
	initiator_expect(initiator_login(rig->c, 1), 16 * MIB, data, 48 * MIB);
	RIG(rig, "start", "a");
	expect_recovery(rig, checker);
}
END_TEST

static void note_answer(struct iscsi_context *iscsi, int status, void *task, void *context)
{
	(void)iscsi, (void)status, (void)task;
	((struct initiator *)context)->is_answered = true;
}

static bool serve_once(struct initiator *initiator)
{
	struct iscsi_context *iscsi = initiator->iscsi;
	struct pollfd wanted = {iscsi_get_fd(iscsi), (short)iscsi_which_events(iscsi), 0};
	poll(&wanted, 1, 0);
	return iscsi_service(iscsi, wanted.revents) != 0 || initiator->is_answered;
}

static void send_write_and_go(struct initiator *initiator, uint64_t offset)
{
	initiator->is_answered = false;
	ck_assert_ptr_nonnull(iscsi_write16_task(initiator->iscsi, 1, offset / 512,
						 random_bytes(offset, 4096), 4096, 512, 0, 0, 0, 0,
						 0, note_answer, initiator));
	ck_assert(!serve_once(initiator));
}

/* Round 0 freezes the owner's daemon, and round 1 that of a gateway. Both freeze another's tgtd. */
START_TEST(s13_writes_left_in_a_frozen_gateway_never_land)
{
	struct rig *rig = rig_serving(3, "64M");
	await_owner(_i == 0 ? rig->a : rig->c);
	struct initiator *old[] = {initiator_login(rig->a, 1), initiator_login(rig->b, 1)};
	RIG(rig, "freeze", "a", "sdstored");
	RIG(rig, "freeze", "b", "tgtd");
	for (size_t i = 0; i < 2; i++)
		send_write_and_go(old[i], i * 4096);
	sleep_ms(HOST_PATIENCE_MS);

	const uint8_t *data = random_bytes(test_seed() + 1, 8192);
	initiator_write(initiator_login(rig->c, 1), 0, data, 8192);
	RIG(rig, "thaw", "all");
	for (size_t i = 0; i < 2; i++)
		WAIT_UNTIL(serve_once(old[i]));
	await_health(rig->a);
	for (size_t i = 0; i < 3; i++)
		initiator_expect(initiator_login(rig->hosts[i], 1), 0, data, 8192);
}
END_TEST

START_TEST(s7_everything_loses_power_and_one_node_is_late)
{
	struct rig *rig = rig_serving(3, "64M");
	struct checker *checker = load_everywhere(rig);
	const uint8_t *data = random_bytes(test_seed(), 48 * MIB);
	initiator_write(initiator_login(rig->b, 1), 16 * MIB, data, 48 * MIB);
	await_health(rig->a);
	RIG(rig, "kill", "all");
	checker_hold(checker);

	RIG(rig, "start", "c", "sdstored", "corosync");
	ck_assert(health_is(rig->c, "unavailable"));
	RIG(rig, "start", "b,c");
	checker_verify(checker, rig->c);
	RIG(rig, "start", "a");
	await_health(rig->a);
	ck_assert_uint_lt(bytes_moved(rig->a), 48 * MIB);
	expect_recovery(rig, checker);
	initiator_expect(initiator_login(rig->a, 1), 16 * MIB, data, 48 * MIB);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_ROOT_TEST(the_owner_is_killed);
	ADD_ROOT_TEST(the_owner_is_frozen);
	ADD_ROOT_TEST(s10_a_minority_serves_nothing_and_says_why);
	system_add(s10_the_owner_is_cut_off_one_way, is_long_run() ? 2 : 1, NEEDS_ROOT);
	ADD_ROOT_TEST(s14_the_owner_hangs_while_its_corosync_lives);
	ADD_ROOT_TEST(s14_the_owners_corosync_is_killed);
	ADD_ROOT_TEST(each_node_restarts_in_turn);
	ADD_ROOT_TEST(s7_everything_loses_power_and_one_node_is_late);
	system_add(s13_writes_left_in_a_frozen_gateway_never_land, is_long_run() ? 2 : 1,
		   NEEDS_ROOT);
	system_add(only_the_owners_daemon_is_killed, 1, NEEDS_ROOT | NEEDS_LONG_RUN);
	system_add(s14_the_owners_corosync_never_reports_the_loss, 1, NEEDS_ROOT | NEEDS_LONG_RUN);
	system_add(every_corosync_restarts_under_the_daemons, 1, NEEDS_ROOT | NEEDS_LONG_RUN);
	system_add(s11_a_second_node_fails_while_the_first_catches_up, 1,
		   NEEDS_ROOT | NEEDS_LONG_RUN);
	return "cluster faults";
}
