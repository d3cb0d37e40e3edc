#include "tests/system/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/loop.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* Debian 12's headers lack these; see ioctl_xfs_goingdown(2). */
#define FILESYSTEM_SHUTDOWN _IOR('X', 125, uint32_t)
#define SHUTDOWN_WITHOUT_FLUSH 2

const char *loop_device_over(const char *file_path)
{
	int control_fd = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	int file_fd = open(file_path, O_RDWR | O_CLOEXEC);
	ck_assert_msg(control_fd >= 0 && file_fd >= 0, "no loop device: %s", strerror(errno));
	struct loop_config config = {.fd = (uint32_t)file_fd,
				     .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO};
	/* Another program may take the free device first. The one that is ours stays open. */
	for (uint64_t began_ms = now_ms();;) {
		const char *path = textf("/dev/loop%d", ioctl(control_fd, LOOP_CTL_GET_FREE));
		int fd = open(path, O_RDWR | O_CLOEXEC);
		if (ioctl(fd, LOOP_CONFIGURE, &config) == 0)
			return path;
		close(fd);
		wait_a_little(began_ms, "a loop device", __FILE__, __LINE__);
	}
}

const char *loop_device_new(const char *name, uint64_t size_bytes)
{
	file_write_text(test_path(name), "");
	ck_assert_int_eq(truncate(test_path(name), (off_t)size_bytes), 0);
	return loop_device_over(test_path(name));
}

static void filesystem_mount(const struct filesystem *filesystem)
{
	if (mount(filesystem->device, filesystem->path, filesystem->type, 0, NULL) != 0)
		ck_abort_msg("cannot mount %s: %s", filesystem->device, strerror(errno));
}

/* A killed daemon's io_uring holds its files for a moment longer. */
static void filesystem_unmount(void *context)
{
	WAIT_UNTIL(umount(((struct filesystem *)context)->path) == 0);
}

void keep_mounts_private(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
	ck_assert_int_eq(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
}

struct filesystem *filesystem_new(const char *type, uint64_t size_bytes)
{
	keep_mounts_private();
	struct filesystem *filesystem = allocate(sizeof(*filesystem));
	filesystem->device = loop_device_new("filesystem", size_bytes);
	filesystem->type = type;
	filesystem->path = test_path("mount");
	folder_make(filesystem->path);
	if (strcmp(type, "ext4") == 0) /* its blocks would be smaller on a device this small */
		RUN_OK("mkfs.ext4", "-q", "-b", "4096", filesystem->device);
	else
		RUN_OK(textf("mkfs.%s", type), "-q", filesystem->device);
	filesystem_mount(filesystem);
	at_test_end(filesystem_unmount, filesystem);
	return filesystem;
}

void filesystem_cut_power(struct filesystem *filesystem)
{
	int fd = open(filesystem->path, O_RDONLY | O_CLOEXEC);
	struct stat folder = {0};
	struct stat device = {0};
	ck_assert(fstat(fd, &folder) == 0 && stat(filesystem->device, &device) == 0);
	ck_assert_msg(folder.st_dev == device.st_rdev, "%s is not ours", filesystem->path);
	ck_assert_int_eq(ioctl(fd, FILESYSTEM_SHUTDOWN, &(uint32_t){SHUTDOWN_WITHOUT_FLUSH}), 0);
	close(fd);
}

void filesystem_recover(struct filesystem *filesystem)
{
	filesystem_unmount(filesystem);
	filesystem_mount(filesystem);
}

const char *image_of_tree(const char *tree)
{
	uint64_t tree_mib = strtoull(RUN_OK("du", "-sm", tree).out, NULL, 10);
	const char *path = test_path("tree.ext4");
	RUN_OK("mkfs.ext4", "-q", "-b", "4096", "-i", "8192", "-d", tree, path,
	       textf("%" PRIu64 "M", tree_mib + tree_mib / 8 + 48));
	return path;
}

void image_expect(const char *image_path, const char *url)
{
	const char *copy_path = test_path("copy.ext4");
	struct stat image = {0};
	ck_assert_int_eq(stat(image_path, &image), 0);
	RUN_OK("qemu-img", "convert", "-f", "raw", "-O", "raw", url, copy_path);
	RUN_OK("cmp", "-n", textf("%jd", (intmax_t)image.st_size), image_path, copy_path);
	RUN_OK("e2fsck", "-f", "-n", copy_path);
	unlink(copy_path);
}

const char *fingerprint_words(const char *const *paths)
{
	const char *const *find = words_join(WORDS("find"), paths);
	return run_words_ok(words_join(find, WORDS("-type", "f,b", "!", "-name", "*lock*", "-exec",
						   "cksum", "{}", "+", "-o", "-print")))
		.out;
}

int64_t file_find(const char *path, const void *bytes, size_t size_bytes)
{
	size_t file_bytes = 0;
	char *all = file_read(path, &file_bytes);
	const char *found = memmem(all, file_bytes, bytes, size_bytes);
	int64_t offset = found != NULL ? found - all : -1;
	free(all);
	return offset;
}

void file_damage(const char *path, uint64_t offset)
{
	uint8_t byte = 0;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_eq(pread(fd, &byte, 1, (off_t)offset), 1);
	close(fd);
	byte ^= 0xff;
	file_patch(path, offset, &byte, 1);
}
