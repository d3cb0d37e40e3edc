/* The cluster key. */
#include "config/config.h"
#include "config/document.h"

#include <sodium.h>

#define KEY_FILE_BYTES_MAX (4 * KIB)

enum status config_load_key(struct io *io, const char *path, uint8_t key[static CONFIG_KEY_BYTES],
			    struct error *error)
{
	struct writer text;
	size_t key_bytes = 0;

	enum status status = document_load_text(io, path, KEY_FILE_BYTES_MAX, &text, error);
	if (status != STATUS_OK)
		error_format(
			error, status,
			"%s. Make the cluster's key with `sdadmin cluster keygen`, and copy it "
			"to every node",
			error->message);
	else if (text.size_bytes == 0 ||
		 sodium_hex2bin(key, CONFIG_KEY_BYTES, (char *)text.bytes, text.size_bytes,
				" \t\r\n", &key_bytes, NULL) != 0 ||
		 key_bytes != CONFIG_KEY_BYTES)
		status = error_set(
			error, STATUS_INVALID,
			"%s is not a cluster key, which is %d hexadecimal digits. Copy it "
			"from another node, or make one with `sdadmin cluster keygen`",
			path, 2 * CONFIG_KEY_BYTES);
	if (text.size_bytes > 0)
		sodium_memzero(text.bytes, text.size_bytes);
	writer_release(&text);
	return status;
}
