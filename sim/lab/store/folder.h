/* A results folder. Its files hold no date, wall-clock time or path that the user did not type, so the same
 * command gives the same bytes. */
// clang-format off
/* runs.csv       A row per run: `run` (counted from 1), `series` (if the experiment has series), the
 *                settings, the results, `trial` (counted from 1 for each rival, if the experiment tunes
 *                `settings`) and `tuned` (yes or no, if it tunes at all). An empty cell has no value.
 * curves.csv     A row per point: `run`, `series` (likewise) and the point's fields. Only a header if no run
 *                has a curve.
 * manifest.json  format      1
 *                program     "gradlab"
 *                study       "collective"
 *                simulated   false on real machines
 *                command     the shell command that reproduces the folder
 *                name, title, question, figures, findings, tables
 *                            as in the experiment file; a command line's sweep has only a title
 *                experiment  the rest of the experiment file
 *                axes        the fields that were swept, slowest first, with `series` and `seed` if they vary
 *                labels      the fields that are text although some value looks like a number, if any
 *                tune        {"settings": ["step"], "by": "passes", "best": "least", "trials": 8}, or
 *                            {"axis": "step", "by": "passes"}, if any
 *                headline    the result fields that matter most
 *                settings    every setting that all runs share, resolved, by field
 *                runs        how many the whole sweep has
 *                finished    how many are here, if an interruption or a failure left some out
 *                shard       {"index": 1, "count": 4}, if the folder holds one share of them
 *                versions    {"gradlab": "0.1.0", "simgrid": ...}
 *                inputs      {"data/iris.csv": its SHA-256}
 *                notes       what the user was told
 *                files       every file here that gradlab wrote
 * shard.jsonl    In a shard: each run's record (trial.h), for merging.
 * .gradlab/      Finished runs for a restart, and files being written. Git ignores it. */
// clang-format on
#pragma once

#include "lab/store/claims.h"
#include "lab/store/row.h"

#define FOLDER_RUNS "runs.csv"
#define FOLDER_CURVES "curves.csv"
#define FOLDER_MANIFEST "manifest.json"

enum { FOLDER_FORMAT = 1 };

#define FOLDER_SHARD "shard.jsonl"

/* A folder that this process alone may write, until it closes it. */
typedef struct results_folder results_folder;

/* Creates or locks it. Refuses one that is in use, or that holds something other than gradlab's results. */
results_folder *folder_open(const char *path, GError **error);
void folder_close(results_folder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(results_folder, folder_close)

bool folder_holds_results(const char *path);
json_t *folder_read_manifest(const char *path, GError **error);

/* Claims the files that publishing in this folder may write or remove. `outputs` is an array of the names of
 * those that runs write themselves. */
bool folder_claim_files(const char *path, const json_t *outputs, claims *files, GError **error);

/* A path under .gradlab/. The caller frees it. */
char *folder_private(const results_folder *self, const char *relative);

/* Where an experiment's runs write their own files. The caller frees it. */
char *folder_outputs(const char *path);

/* Where to write the files that folder_publish will move into place. */
const char *folder_stage(const results_folder *self);

/* Stages the tables of these records (JSON texts, as trial.h describes). */
bool folder_stage_tables(results_folder *self, const json_t *manifest, const GPtrArray *records,
                         GError **error);

/* Stages what the manifest lists, but for the report and its figures. */
bool folder_stage_stored(results_folder *self, const json_t *manifest, GError **error);

/* Reads the results in the folder `stored`, and writes a report on them into the folder `into`. */
typedef bool (*folder_reporter)(const char *stored, const char *into, const void *request, GError **error);

/* Replaces what gradlab wrote here before by what is staged, with the manifest and, unless `report` is NULL,
 * what that writes. Fails rather than replace any other file. The tables are kept even if the report fails.
 */
bool folder_publish(results_folder *self, json_t *manifest, folder_reporter report, const void *request,
                    GError **error);
