/* Storage for tests to run on, to look into and to damage. */
#pragma once

#include "tests/system/process.h"

/* A new loop device over a sparse file. It goes when the test ends. Needs root. */
const char *loop_device_new(const char *name, uint64_t size_bytes);
const char *loop_device_over(const char *file_path);

/* What the test and its programs mount from now on goes when they end. Needs root. */
void keep_mounts_private(void);

/* A filesystem that only this test sees. The power of ext4 and xfs can be cut. Needs root. */
struct filesystem {
	const char *type;
	const char *device;
	const char *path;
};

/* One for a test. Call it before making a host, a rig or a checker. */
struct filesystem *filesystem_new(const char *type, uint64_t size_bytes);
/* From now on nothing more reaches the device, and what was not synced is lost. */
void filesystem_cut_power(struct filesystem *filesystem);
/* Once nothing uses it: mounts it again, as after a boot. */
void filesystem_recover(struct filesystem *filesystem);

/* An ext4 image of the files under `tree`. */
const char *image_of_tree(const char *tree);
/* Reads the image back from a LUN with qemu-img. It must be identical and pass e2fsck. */
void image_expect(const char *image_path, const char *url);

/* Names and checksums of everything in these files, devices and folders, to show that nothing has
 * changed. LMDB's lock files hold no data and are left out. */
const char *fingerprint_words(const char *const *paths);
#define FINGERPRINT(...) fingerprint_words(WORDS(__VA_ARGS__))

/* Where the file first holds these bytes, or -1. */
int64_t file_find(const char *path, const void *bytes, size_t size_bytes);
/* Inverts one byte. */
void file_damage(const char *path, uint64_t offset);
