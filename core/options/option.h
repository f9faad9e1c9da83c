/* One table of options serves flags, experiment files, help, result rows, the manifest, the man page and
 * shell completion. An option says how text becomes one field of a typed settings struct:
 *
 *     {.name = "staleness", .kind = OPTION_INT, .offset = offsetof(settings, staleness), .preset = "0",
 *      .help = "clocks by which a read may lag", .most = 1000, .specials = {{"inf", INT_MAX}}},
 */
#pragma once

#include "options/units.h"
#include "support/family.h"

#include <jansson.h>
#include <stddef.h>

typedef enum {
    OPTION_INT,       /* int */
    OPTION_INT64,     /* int64_t */
    OPTION_NUMBER,    /* double */
    OPTION_SIZE,      /* uint64_t, bytes */
    OPTION_TIME,      /* double, seconds */
    OPTION_BANDWIDTH, /* double, bytes a second */
    OPTION_SPEED,     /* double, flops a second */
    OPTION_SWITCH,    /* bool: yes or no */
    OPTION_WORD,      /* int or an enum: the index into `words` */
    OPTION_MEMBER,    /* a pointer to a descriptor of `family` */
    OPTION_TEXT,      /* const char * */
    /* const char *: a file or folder, whose contents are hashed for the manifest and for restarts. Text that
     * names no file (a generator, a named platform) is passed on for the study to judge. */
    OPTION_INPUT,
    /* const char *: a file or folder. In a sweep each run's gets its number: words.csv becomes words-3.csv.
     * A folder has the placeholder DIR. */
    OPTION_OUTPUT,
} option_kind;

/* A word that a numeric option takes in place of a number. Rows show the word while the field holds the
 * value. */
typedef struct {
    const char *word;
    double value;
} option_special;

typedef struct option {
    const char *name; /* the flag without its dashes, and the key in an experiment file */
    option_kind kind;
    size_t offset;
    const char *help;        /* a phrase in lower case; the choices and the default are added to it */
    const char *placeholder; /* in help; by default the kind's own, such as N or FILE */
    const char *field;       /* in result rows; by default the name with underscores for dashes */

    /* The default, as a user would write it. Without one the field stays zero (NAN for a double) and rows
     * show null, unless the study's `prepare` sets it. */
    const char *preset;
    /* An option in whose place this one is usually given. A member's preset for either hides those of the
     * members before it for both, and what the user gives hides them all. */
    const char *rival;
    const char *(*preset_of)(const void *subject); /* where the default depends on the subject */
    bool required;
    const char *subjects;  /* the only subjects that take it, as in "mf lda"; NULL for all */
    const family *read_by; /* in place of `subjects`: those of its members whose `options` name it */
    const char *why_only;  /* optional: the reason that the other subjects do not take it */

    double least, most; /* of a number, inclusive; a `most` of 0 means the type's own limit */
    bool positive;      /* zero is refused too */
    option_special specials[2];

    const char *const *words; /* ends with NULL */
    const family *family;
    const family *(*family_of)(const void *subject); /* where the family depends on the subject */

    /* The field is a member_choice, and the flags of the family's members are options too, after this prefix.
     */
    bool chooses;
    const char *prefix;
    bool shapes_data; /* runs that differ in it cannot share their loaded data */

    bool
        repeats; /* text or a path given several times: the field is a `const char *const *` ending in NULL */
    bool splits; /* text or a path that sweeps at commas, as every other kind does */
    bool per_run; /* an input that gets the run's number in a sweep, as the output that it reads back did */
    /* Of a folder: the one file in it that is read or written. Such an output may replace an input, so its
     * study must refuse to replace a file of another kind. */
    const char *holds;
    bool unlisted; /* left out of rows and the manifest, as outputs are, since it changes no result */
    bool headed;   /* a table's heading gives even its default, as it does for every quantity with a unit */
    const char *slack; /* why sweeping it may change nothing even where it is read */

    /* Of one that stands for a flag: of a subject, or of the members that `chooser` chooses from. */
    const struct option *chooser;
    const char *flag;
} option;

/* A member's flag as an option. */
option option_of_flag(const gradlab_flag *flag);

/* The member with its flags' defaults, and then these `assignments`, as in "keep=0.5 bits=2" (or NULL). For
 * code that knows them to be right. */
member_choice choice_of(const void *descriptor, const char *assignments);

/* Changes those of the flags that the member has. */
void choice_assign(member_choice *chosen, const char *assignments);

/* The value that such assignments give that name, or NULL. It lasts as long as the process. */
const char *assignments_find(const char *assignments, const char *name);

/* Options that fill one struct, which any study may embed in its settings. */
typedef struct {
    const char *title;     /* in help: "Platform" */
    const option *options; /* ends with one that has no name */
} option_group;

/* A group, and where its struct lies in the study's settings. With `subjects`, the group has only a title and
 * stands for their flags, and what lies there is the subject's member_choice. */
typedef struct {
    const option_group *group;
    size_t offset;
    const family *subjects;
} option_section;

bool option_group_has(const option_group *group, const char *name);

/* In all of these `subject` may be NULL, and `base` is the struct that the option's group fills. */

bool option_applies(const option *self, const member *subject);
/* The only subjects that take it, for the caller to free; NULL if all do. */
char *option_subjects(const option *self);
const char *option_preset(const option *self, const member *subject);
unit option_unit(const option *self);
bool option_is_numeric(const option *self);
bool option_is_whole(const option *self);
bool option_is_listed(const option *self);
bool option_is_text(const option *self);

/* The name in result rows. It lasts as long as the process. */
const char *option_field(const option *self);

/* The words that the option takes, special ones included. The caller frees the array but not the words. */
const char **option_choices(const option *self, const member *subject);

/* Whether `all` leaves out that choice. */
bool option_stands_apart(const option *self, const member *subject, const char *choice);

/* Marks the field as having no value. */
void option_unset(const option *self, void *base);

/* Parses one value into its field. Text is borrowed. Not for an option that repeats. */
bool option_store(const option *self, const member *subject, const char *text, void *base, GError **error);

/* The field as rows show it. Null for zero or NAN, unless the option `has_value`. */
json_t *option_fetch(const option *self, const void *base, bool has_value);
