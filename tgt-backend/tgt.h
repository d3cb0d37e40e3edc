/* The parts of tgtd's memory that the plugin uses, as tgt 1.0.85 lays them out on a 64-bit machine.
 *
 * Debian ships no headers for plugins. The names are tgt's, so that tests/layout can print the same
 * table from this file and from tgt's source; probe.c checks the running tgtd. A struct that ends
 * with "and more" is longer in tgtd, and is only ever reached through tgtd's pointers.
 */
#pragma once

#include "base/core.h"

_Static_assert(sizeof(void *) == 8, "the plugin knows tgt's layout on 64-bit machines only");

#define TGT_VERSION_KNOWN "1.0.85"

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

enum {
	TGTADM_SUCCESS = 0,
	TGTADM_UNKNOWN_ERR = 1,
	TGTADM_INVALID_REQUEST = 17,
	TGTADM_UNSUPPORTED_OPERATION = 22,

	DATA_WRITE = 1,
	DATA_BIDIRECTIONAL = 3,
	TGT_CMD_PROCESSED = 1, /* bits of scsi_cmd.state */
	TGT_CMD_ASYNC = 2,
	MSG_SIMPLE_TAG = 0x20,
	MSG_HEAD_TAG = 0x21,
	STATE_CLOSE = 10,
	TYPE_DISK = 0,
	NR_SCSI_OPCODES = 256,

	/* Write exclusive and exclusive access: against all, and against the unregistered. */
	PR_WE_FA = 0x10,
	PR_EA_FA = 0x08,
	PR_WE_FN = 0x02,
	PR_EA_FN = 0x01,
};

struct event_data {
	void *unused_0[2];
	void *data;
	struct list_head unused_1;
};

struct scsi_data_buffer {
	uint8_t *buffer;
	uint32_t length;
	uint32_t transfer_len;
	int32_t resid;
};

struct scsi_cmd {
	struct target *c_target;
	uint8_t unused_0[40];
	struct scsi_lu *dev;
	unsigned long state;
	int data_dir;
	struct scsi_data_buffer in_sdb;
	struct scsi_data_buffer out_sdb;
	uint64_t cmd_itn_id;
	uint8_t unused_1[16];
	uint8_t *scb;
	uint8_t unused_2[12];
	int attribute;
	uint8_t unused_3[16];
	struct mgmt_req *mreq; /* set once a task management function waits for the command */
	uint8_t sense_buffer[252];
	int sense_len;
	uint8_t unused_4[32];
};

struct device_type_operations {
	int (*cmd_perform)(int host, struct scsi_cmd *cmd);
	void *unused;
	uint8_t pr_conflict_bits;
};

struct device_type_template {
	uint8_t type;
	void *unused_0[5];
	int (*cmd_passthrough)(int target_id, struct scsi_cmd *cmd);
	struct device_type_operations ops[NR_SCSI_OPCODES];
	struct list_head unused_1;
};

struct lu_phy_attr {
	char scsi_id[37];
	char scsi_sn[37];
	uint64_t unused_0;
	char vendor_id[9];
	char product_id[17];
	char product_rev[5];
	uint16_t unused_1[9];
	char removable;
	char readonly;
	char swp;
	char thinprovisioning;
	char online;
	char sense_format;
	uint16_t unused_2[2];
	uint16_t rotation_rate;
	void *unused_3[128];
};

struct scsi_lu {
	uint8_t unused_0[16];
	uint64_t size;
	uint64_t lun;
	uint8_t unused_1[12];
	unsigned blk_shift;
	struct list_head device_siblings;
	struct list_head lu_itl_info_list;
	uint8_t unused_2[32];
	uint64_t reserve_id;
	struct device_type_template dev_type_template;
	struct backingstore_template *bst;
	struct target *tgt;
	uint8_t unused_3[24];
	struct lu_phy_attr attrs;
	uint8_t unused_4[40];
	int (*cmd_perform)(int target_id, struct scsi_cmd *cmd);
	void (*cmd_done)(struct target *target, struct scsi_cmd *cmd);
	/* The backing store's bs_datasize bytes follow. */
};

struct backingstore_template {
	const char *bs_name;
	int bs_datasize;
	int (*bs_open)(struct scsi_lu *lu, char *path, int *fd, uint64_t *size);
	void (*bs_close)(struct scsi_lu *lu);
	unsigned (*bs_init)(struct scsi_lu *lu, char *options);
	void (*bs_exit)(struct scsi_lu *lu);
	int (*bs_cmd_submit)(struct scsi_cmd *cmd);
	int bs_oflags_supported;
	unsigned long unused[4];
	struct list_head backingstore_siblings;
};

struct target {
	void *unused_0;
	int tid;
	int lid;
	uint8_t unused_1[24];
	struct list_head device_list;
	/* and more */
};

struct it_nexus_lu_info {
	struct scsi_lu *lu;
	uint64_t itn_id;
	uint8_t unused[80];
	struct list_head lu_itl_info_siblings;
	/* and more */
};

struct iscsi_session {
	uint8_t unused[72];
	struct list_head conn_list;
	/* and more */
};

struct iscsi_connection {
	int state;
	uint8_t unused_0[20];
	struct list_head clist;
	uint8_t unused_1[232];
	uint16_t cid;
	/* and more */
};

struct iscsi_task {
	uint8_t unused_0[104];
	struct iscsi_connection *conn;
	uint8_t unused_1[96];
	struct scsi_cmd scmd;
};
