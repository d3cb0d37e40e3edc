#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
#define DIGITS "0123456789"
#define UNIT_LETTERS "KMGTPE"
#define FRACTION_DIGITS_MAX 18

/* A user's text inside a message, which must stay short and harmless on a terminal. */
struct excerpt {
	char text[NAME_LENGTH_MAX + 16];
};

static struct excerpt excerpt(const char *text)
{
	struct excerpt shown;
	text_escape(shown.text, sizeof(shown.text), text);
	return shown;
}

enum status name_check(const char *what, const char *name, struct error *error)
{
	size_t length = strlen(name);
	const char *cause;

	if (length == 0)
		cause = "is empty";
	else if (length > NAME_LENGTH_MAX)
		cause = "is too long";
	else if (strspn(name, NAME_CHARACTERS) != length)
		cause = "has a character that is not allowed";
	else if (name[0] == '-' || name[0] == '.')
		cause = "has a bad first character";
	else
		return STATUS_OK;
	return error_set(error, STATUS_INVALID,
			 "%s name \"%s\" %s. Use 1 to %d of A-Z a-z 0-9 . _ -, not starting with - "
			 "or a dot",
			 what, excerpt(name).text, cause, NAME_LENGTH_MAX);
}

/* Bytes in the unit that `text` names, or 0. */
static uint64_t unit_bytes(const char *text)
{
	size_t length = strlen(text);
	while (length > 0 && text[length - 1] == ' ')
		length--;
	if (length == 0 || (length == 1 && toupper((unsigned char)text[0]) == 'B'))
		return 1;

	const char *letter = strchr(UNIT_LETTERS, toupper((unsigned char)text[0]));
	bool is_binary =
		length == 1 || (length <= 3 && strncasecmp(text + 1, "iB", length - 1) == 0);
	bool is_decimal = length == 2 && toupper((unsigned char)text[1]) == 'B';
	if (letter == NULL || (!is_binary && !is_decimal))
		return 0;

	uint64_t bytes = 1;
	for (const char *step = UNIT_LETTERS; step <= letter; step++)
		bytes *= is_binary ? 1024 : 1000;
	return bytes;
}

/* In integers, since a double cannot hold every size. Rounds down to a whole byte. */
static uint64_t fraction_bytes(const char *digits, size_t digit_count, uint64_t unit)
{
	unsigned __int128 numerator = 0;
	uint64_t denominator = 1;

	for (size_t i = 0; i < digit_count && i < FRACTION_DIGITS_MAX; i++) {
		numerator = numerator * 10 + (unsigned)(digits[i] - '0');
		denominator *= 10;
	}
	return (uint64_t)(numerator * unit / denominator);
}

enum status size_parse(const char *text, uint64_t *size_bytes, struct error *error)
{
	const char *whole = text + strspn(text, " ");
	size_t whole_count = strspn(whole, DIGITS);
	bool has_point = whole[whole_count] == '.';
	const char *fraction = whole + whole_count + has_point;
	size_t fraction_count = strspn(fraction, DIGITS);
	const char *rest = fraction + fraction_count;
	uint64_t unit = unit_bytes(rest + strspn(rest, " "));

	if (whole_count == 0 || (has_point && (fraction_count == 0 || unit == 1)) || unit == 0)
		return error_set(error, STATUS_INVALID,
				 "\"%s\" is not a size. Write a whole number of bytes, or a number "
				 "and a unit such as 512M, 10GiB, 1.5T (powers of 1024) or 10GB "
				 "(of 1000)",
				 excerpt(text).text);

	uint64_t bytes = 0;
	bool overflows = false;
	for (size_t i = 0; i < whole_count; i++)
		overflows |= __builtin_mul_overflow(bytes, 10, &bytes) ||
			     __builtin_add_overflow(bytes, whole[i] - '0', &bytes);
	if (overflows || __builtin_mul_overflow(bytes, unit, &bytes) ||
	    __builtin_add_overflow(bytes, fraction_bytes(fraction, fraction_count, unit), &bytes) ||
	    bytes > INT64_MAX)
		return error_set(error, STATUS_INVALID, "size \"%s\" is too large",
				 excerpt(text).text);
	*size_bytes = bytes;
	return STATUS_OK;
}

struct size_text size_text(uint64_t size_bytes)
{
	struct size_text shown;
	if (size_bytes < KIB) {
		snprintf(shown.text, sizeof(shown.text), "%u B", (unsigned)size_bytes);
		return shown;
	}

	const char *letter = UNIT_LETTERS;
	unsigned __int128 unit = KIB;
	unsigned __int128 tenths;
	while ((tenths = ((unsigned __int128)size_bytes * 10 + unit / 2) / unit) >= 10 * KIB) {
		unit *= KIB;
		letter++;
	}
	if (size_bytes % unit == 0)
		snprintf(shown.text, sizeof(shown.text), "%u %ciB", (unsigned)tenths / 10, *letter);
	else
		snprintf(shown.text, sizeof(shown.text), "%u.%u %ciB", (unsigned)tenths / 10,
			 (unsigned)tenths % 10, *letter);
	return shown;
}

bool text_copy(char *to, size_t capacity_bytes, const char *from)
{
	ASSERT(capacity_bytes > 0);
	size_t length = strnlen(from, capacity_bytes - 1);
	bool fits = from[length] == '\0';
	memmove(to, from, length);
	to[length] = '\0';
	return fits;
}

/* The length of the printable UTF-8 character at `bytes`, or 0. */
static size_t printable_length(const uint8_t *bytes)
{
	static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};

	if (bytes[0] < 0x80)
		return bytes[0] >= 0x20 && bytes[0] != 0x7f;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t point = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3fU);
	}
	bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
	return point >= lowest[length] && point <= 0x10ffff && !is_surrogate ? length : 0;
}

void text_escape(char *to, size_t capacity_bytes, const char *from)
{
	ASSERT(capacity_bytes > 0);
	size_t used_bytes = 0;

	while (*from != '\0') {
		char escaped[sizeof("\\xNN")];
		size_t length = printable_length((const uint8_t *)from);
		size_t shown_bytes = length > 0 ? length : sizeof(escaped) - 1;

		if (shown_bytes >= capacity_bytes - used_bytes)
			break;
		if (length == 0)
			snprintf(escaped, sizeof(escaped), "\\x%02x", (uint8_t)*from);
		memcpy(to + used_bytes, length > 0 ? from : escaped, shown_bytes);
		used_bytes += shown_bytes;
		from += max_u64(length, 1);
	}
	to[used_bytes] = '\0';
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, replacements and swaps, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[NAME_BYTES][NAME_BYTES];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			uint64_t best = min_u64(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = min_u64(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				best = min_u64(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_length][b_length];
}

const char *text_nearest(const char *typed, const char *const *known)
{
	size_t typed_length = strnlen(typed, NAME_LENGTH_MAX);
	const char *nearest = NULL;
	size_t nearest_distance = SIZE_MAX;

	for (; *known != NULL; known++) {
		size_t length = strnlen(*known, NAME_LENGTH_MAX);
		size_t distance = edit_distance(typed, typed_length, *known, length);
		bool is_close = distance <= max_u64(1, length / 3) ||
				(typed_length >= 3 && strcasestr(*known, typed) != NULL) ||
				(length >= 4 && strcasestr(typed, *known) != NULL);
		if (is_close && distance < nearest_distance) {
			nearest = *known;
			nearest_distance = distance;
		}
	}
	return nearest;
}
