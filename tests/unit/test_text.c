#include "base/text.h"
#include "tests/unit/unit.h"

#include <string.h>

static const struct {
	const char *text;
	uint64_t size_bytes;
} sizes[] = {
	{"0", 0},
	{"4096", 4096},
	{"512B", 512},
	{"010k", 10 * KIB},
	{"10G", 10 * GIB},
	{"10GiB", 10 * GIB},
	{"10Gi", 10 * GIB},
	{" 10 gib ", 10 * GIB},
	{"10GB", 10000000000},
	{"1kb", 1000},
	{"1.5T", 1536 * GIB},
	{"0.1K", 102},
	{"64.000000000001T", 64 * TIB + 1},
	{"9223372036854775807", INT64_MAX},
};

START_TEST(sizes_are_read_exactly)
{
	struct error error;
	uint64_t size_bytes;
	ck_assert_int_eq(size_parse(sizes[_i].text, &size_bytes, &error), STATUS_OK);
	ck_assert_uint_eq(size_bytes, sizes[_i].size_bytes);
}
END_TEST

static const char *const bad_sizes[] = {
	"",
	" ",
	"G",
	"-1",
	"+1",
	"1.5",
	"1.G",
	".5G",
	"1,5G",
	"1 000",
	"1e9",
	"0x10",
	"10X",
	"10GiBs",
	"10 G B",
	"1.2.3G",
	"8E",
	"16E",
	"9223372036854775808",
	"18446744073709551617",
	"99999999999999999999999999G",
};

START_TEST(anything_else_is_no_size)
{
	struct error error;
	uint64_t size_bytes;
	ck_assert_int_eq(size_parse(bad_sizes[_i], &size_bytes, &error), STATUS_INVALID);
	ck_assert_ptr_nonnull(strstr(error.message, bad_sizes[_i]));
}
END_TEST

START_TEST(sizes_are_shown_with_a_decimal_unless_exact)
{
	ck_assert_str_eq(size_text(0).text, "0 B");
	ck_assert_str_eq(size_text(1023).text, "1023 B");
	ck_assert_str_eq(size_text(KIB).text, "1 KiB");
	ck_assert_str_eq(size_text(1536 * MIB).text, "1.5 GiB");
	ck_assert_str_eq(size_text(GIB - 1).text, "1.0 GiB");
	ck_assert_str_eq(size_text(64 * TIB).text, "64 TiB");
	ck_assert_str_eq(size_text(UINT64_MAX).text, "16.0 EiB");
}
END_TEST

START_TEST(names_keep_to_their_alphabet_and_length)
{
	static const char *const bad[] = {"", "-a", ".a", "a b", "a/b", "a@b", "\xc3\xa9", "a\n"};
	char longest[NAME_BYTES + 1] = "";
	struct error error;

	ck_assert_int_eq(name_check("volume", "_Az09.-", &error), STATUS_OK);
	memset(longest, 'x', NAME_LENGTH_MAX);
	ck_assert_int_eq(name_check("volume", longest, &error), STATUS_OK);
	longest[NAME_LENGTH_MAX] = 'x';
	ck_assert_int_eq(name_check("volume", longest, &error), STATUS_INVALID);
	for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
		ck_assert_int_eq(name_check("volume", bad[i], &error), STATUS_INVALID);
	ck_assert_ptr_nonnull(strstr(error.message, "volume name \"a\\x0a\""));
}
END_TEST

START_TEST(copies_are_cut_and_terminated)
{
	char text[4];
	ck_assert(text_copy(text, sizeof(text), "abc"));
	ck_assert(!text_copy(text, sizeof(text), "wxyz"));
	ck_assert_str_eq(text, "wxy");
}
END_TEST

static const char *const escapes[][2] = {
	{"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x92\xbe", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x92\xbe"},
	{"\033[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
	{"\xc2\x9b", "\\xc2\\x9b"},                   /* a C1 control */
	{"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
	{"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
	{"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past Unicode */
	{"\xe2\x82", "\\xe2\\x82"},                   /* cut short */
};

START_TEST(only_printable_utf8_is_left_unescaped)
{
	char text[64];
	text_escape(text, sizeof(text), escapes[_i][0]);
	ck_assert_str_eq(text, escapes[_i][1]);
}
END_TEST

START_TEST(escaping_never_cuts_a_character)
{
	char text[5];
	text_escape(text, sizeof(text), "ab\xe2\x82\xac");
	ck_assert_str_eq(text, "ab");
	text_escape(text, sizeof(text), "a\n");
	ck_assert_str_eq(text, "a");
}
END_TEST

START_TEST(slips_find_their_word)
{
	static const char *const known[] = {"name", "state_dir", "socket", "disks", "io", NULL};
	ck_assert_str_eq(text_nearest("nmae", known), "name");
	ck_assert_str_eq(text_nearest("NAME", known), "name");
	ck_assert_str_eq(text_nearest("disk", known), "disks");
	ck_assert_str_eq(text_nearest("stateDir", known), "state_dir");
	ck_assert_str_eq(text_nearest("socket_path", known), "socket");
	ck_assert_ptr_null(text_nearest("replication", known));
	ck_assert_ptr_null(text_nearest("", known));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, sizes_are_read_exactly, 0, ARRAY_COUNT(sizes));
	tcase_add_loop_test(tests, anything_else_is_no_size, 0, ARRAY_COUNT(bad_sizes));
	tcase_add_test(tests, sizes_are_shown_with_a_decimal_unless_exact);
	tcase_add_test(tests, names_keep_to_their_alphabet_and_length);
	tcase_add_test(tests, copies_are_cut_and_terminated);
	tcase_add_loop_test(tests, only_printable_utf8_is_left_unescaped, 0, ARRAY_COUNT(escapes));
	tcase_add_test(tests, escaping_never_cuts_a_character);
	tcase_add_test(tests, slips_find_their_word);
	return "text";
}
