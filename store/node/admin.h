/* Admin requests: what sdadmin asks of its daemon, and what comes back.
 *
 * A request is one client message whose data is a JSON object, {"command": "...", ...}. So is the
 * reply. A reply with another status than STATUS_OK is {"error": message}, where the message names
 * the object, the cause and the next step. Sizes are integers, in bytes. An unknown command or key
 * is STATUS_INVALID. Readers of replies ignore keys that they do not know.
 *
 * Promise: every request is answered within ADMIN_DEADLINE_MS, and those that only look (status,
 *          list, info, ok-to-stop) within a second, with or without quorum.
 * Failure: STATUS_UNREACHABLE without quorum. After it or STATUS_TIMEOUT, a change may or may not
 *          have been made, and the message says so.
 *
 * command               keys of the request (? = optional)               reply
 * --------------------  -----------------------------------------------  -------------------------
 * status                                                                 STATUS
 * volume list                                                            [VOLUME], sorted by name
 * volume info           name                                             VOLUME
 * volume create         name size copies? min_copies? cache? block_size? VOLUME
 * volume resize         name size                                        VOLUME
 * volume set            name copies? min_copies? cache? owner?           VOLUME
 * volume delete         name dry_run?                                    DONE
 * volume accept-loss    name dry_run?                                    DONE
 * cache status                                                           CACHES
 * cache flush           name ticket?                                     FLUSH
 * cache discard         name dry_run?                                    DONE
 * cluster init                                                           DONE
 * cluster force-quorum  dry_run?                                         DONE
 * node list                                                              [NODE], sorted by name
 * node add              name                                             DONE
 * node drain            name                                             DONE
 * node remove           name dry_run?                                    DONE
 * node ok-to-stop       name                                             DONE, or STATUS_BUSY
 *
 * `name`, `cache` and `owner` are strings. A command with `dry_run` gives up data or safety. With
 * "dry_run": true it makes every check, changes nothing, and its message says what would be lost:
 * that is the question to put to the operator. "volume accept-loss" makes stale copies current
 * where no current copy is left. "node drain" starts the drain, and status shows how far it is.
 *
 * DONE    {"message": sentences for the operator}
 *
 * VOLUME  {"name", "size", "used", "block_size", "copies", "min_copies", "cache",
 *          "owner": a node's name, "dirty": whether the catalog marks it so (C1), "uuid",
 *          "wwn": "naa." and 32 hexadecimal digits,
 *          "health": as in STATUS, "current_copies": the fewest that any part of it has on nodes
 *          that are up, "sessions": clients that have it open}
 *         `used` counts one copy. It and `sessions` leave out what silent nodes would add.
 *         The reply to create and set may add "warning": what the cache mode puts at risk.
 *
 * NODE    {"name", "up", "zone", "address": or null, "owned": a count of volumes,
 *          "state": "member", "draining", "drained", "waiting" for cluster init or node add, or
 *          "outside": it was removed, or has another catalog,
 *          "capacity", "used", "free": sums over its disks, "disks": [DISK]}
 *
 * DISK    {"path", "uuid": or null, "state": "ok", "failed", "missing", "blank" or "unknown" (its
 *          node is down), "capacity", "used", "free", "error": a sentence, or null}
 *
 * CACHES  {"nodes": [SSD], "volumes": [CACHED]}, both sorted by name; only nodes that are up and
 *         have a `cache` section are listed
 *
 * SSD     DISK, with "node": its name
 *
 * CACHED  {"name", "cache", "owner", "dirty", "served": whether its owner has told the rest,
 *          "dirty_bytes", "oldest_ms", "drain_ms": an estimate, or 0, "clean_bytes",
 *          "hits", "misses": in blocks, since its owner took it up,
 *          "hit_rate": from 0 to 1, or null before the first read, "error": a sentence, or null}
 *
 * FLUSH   {"done": a boolean, "ticket": a string, "dirty_bytes", "drain_ms"}
 *         Without a ticket it starts to destage all that has been acknowledged so far. It answers
 *         at once; ask again with the latest ticket until "done". It fails if destaging cannot end.
 *
 * STATUS  {"health": "ok", "degraded" or "unavailable",
 *          "problems": [sentences with cause and remedy],
 *          "node": the name of the one that answers, "cluster": its name, or null for a lone node,
 *          "version", "quorum": a boolean, "nodes": [NODE], "volumes": a count,
 *          "capacity", "used", "free": sums over all disks,
 *          "repair": {"active": a boolean, "copies_left": groups that are still to be caught up or
 * moved, "bytes_left": an upper estimate of what that takes, "bytes_moved": by catch-up, since each
 * node that is up was started}}
 */
#pragma once

#include "base/core.h"

#define ADMIN_REQUEST_BYTES_MAX (64 * KIB)
