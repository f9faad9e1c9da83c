/* A checkpoint is one file, DIR/checkpoint, replaced atomically: a state, and what it is a state of. */
#pragma once

#include "training/training.h"

/* Refuses a folder in which another program's file has the checkpoint's name, as TensorFlow's does. */
bool checkpoint_check_folder(const char *folder, GError **error);

/* Stores the run's current state. */
bool checkpoint_write(const training *run, const char *folder, GError **error);

/* Before the settings are resolved: where they leave the kind of batch or the servers' reach open, takes the
 * stored run's, so that it goes on as it began. A checkpoint that cannot be read is left for checkpoint_read
 * to refuse. */
void checkpoint_keep_defaults(const char *folder, training_settings *settings);

/* Replaces the start of a run that has no task yet. Fails with the reason if the checkpoint is damaged, or is
 * of other data or another model. Named state, such as momentum, is kept only if the method and the part that
 * owns it are the same, and that of the stopping rule only if all that decides the run's course is. */
bool checkpoint_read(training *run, const char *folder, GError **error);
bool checkpoint_parse(training *run, const char *name, GBytes *contents, GError **error);
