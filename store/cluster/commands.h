/* The operator's commands that take more than one change: init, add and force-quorum.
 *
 * The running command is looked at on every step. A function that takes it returns true once its
 * `error` holds the result.
 */
#pragma once

#include "cluster/state.h"

#define COMMAND_END(command, ...) (error_format(&(command)->error, __VA_ARGS__), true)

bool command_init_step(struct cluster *cluster, struct cluster_command *command);
bool command_add_step(struct cluster *cluster, struct cluster_command *command);
bool command_force_step(struct cluster *cluster, struct cluster_command *command);

/* Ends it with the reason why this node has no quorum. */
bool command_fail_with_condition(const struct cluster *cluster, struct cluster_command *command);
uint64_t command_elapsed_ms(const struct cluster *cluster);
/* For long enough to have heard from a node that was started just before the command. */
bool command_has_listened(const struct cluster *cluster);
struct catalog_change command_addition_of(const struct contact *contact);
/* The nodes of its roster vote, have reported their disks, and are in this node's view. */
bool command_have_all_arrived(const struct cluster *cluster);
