/* In place of config/'s, which brings the system's paths and addresses with it. */
#include "config/config.h"
#include "io/file.h"

enum status config_load_key(struct io *io, const char *path, uint8_t key[static CONFIG_KEY_BYTES],
			    struct error *error)
{
	struct slice text;
	if (io_file_load(io, path, KIB, &text, error) != STATUS_OK)
		return error->status;
	memcpy(key, text.bytes + text.size_bytes - CONFIG_KEY_BYTES, CONFIG_KEY_BYTES);
	slice_release(&text);
	return STATUS_OK;
}
