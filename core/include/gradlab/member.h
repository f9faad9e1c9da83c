/* What every workload, optimizer, codec, method, priority and collective algorithm says about itself.
 *
 * A member keeps its settings in a struct of its own, and declares a flag for each field:
 *
 *     typedef struct { double keep; } settings;
 *     static const gradlab_flag flags[] = {
 *         {"keep", GRADLAB_NUMBER, offsetof(settings, keep), "the share that is sent", .preset = "0.1"},
 * {0}};
 *     ... .about = {"mine", "what it does", GRADLAB_FLAGS(flags, settings)}
 *
 * Help, sweeps, experiment files, result rows and checkpoints all follow from that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each names the type of the field. */
typedef enum {
    GRADLAB_NUMBER,    /* double */
    GRADLAB_INTEGER,   /* int */
    GRADLAB_SWITCH,    /* bool: yes or no */
    GRADLAB_WORD,      /* int: the index into `words` */
    GRADLAB_TEXT,      /* const char * */
    GRADLAB_FILE,      /* const char *: an input, whose contents are hashed for the manifest */
    GRADLAB_SIZE,      /* uint64_t: bytes, written as 4MiB */
    GRADLAB_TIME,      /* double: seconds, written as 5ms */
    GRADLAB_BANDWIDTH, /* double: bytes per second, written as 1Gbps */
    GRADLAB_SPEED,     /* double: flops per second, written as 10Gf */
} gradlab_flag_kind;

/* Members of one family may have flags of the same name and kind, each with its own default. */
typedef struct {
    const char *name; /* without the dashes */
    gradlab_flag_kind kind;
    size_t offset;    /* of the field in the member's settings */
    const char *help; /* a phrase in lower case */
    /* The default, as a user would write it. Without one the field is NAN if it is a double, and else 0. */
    const char *preset;

    double least, most;       /* of a number, inclusive; a `most` of 0 means no limit */
    bool positive;            /* 0 is refused too */
    const char *const *words; /* of a GRADLAB_WORD; ends with NULL */
    const char *special_word; /* a word that a number takes in place of `special_value`, such as "auto" */
    double special_value;
    bool required;
    bool shapes_data;        /* a workload's: runs that differ in it cannot share their loaded data */
    bool headed;             /* the heading of a table gives even its default */
    const char *placeholder; /* in help, as in NxN */
    const char *field;       /* in result rows; by default the name with underscores for dashes */
} gradlab_flag;

enum { GRADLAB_MOST_SETTINGS_BYTES = 256 };

/* The first field of every descriptor, so that a pointer to one is a pointer to the other. */
typedef struct {
    const char *name;
    const char *summary;
    const gradlab_flag *flags; /* ends with one that has no name; or NULL */
    size_t settings_bytes;
    /* Which of gradlab's own options it reads, among those that not all of its family do, as in
     * "local-steps compress"; or NULL. */
    const char *reads;
    /* A workload's or a method's own defaults for other options, as in "batch=50 optimizer=adamw"; or NULL.
     */
    const char *presets;
    bool stands_apart; /* it is no alternative to the others, so `all` leaves it out */
} gradlab_member;

#define GRADLAB_FLAGS(table, settings_type) .flags = (table), .settings_bytes = sizeof(settings_type)

/* A seeded stream of random numbers. gradlab hands these out, so that a run can be repeated and resumed. */
typedef struct {
    uint64_t state;
} gradlab_random;

/* In [0, 1). */
double gradlab_uniform(gradlab_random *stream);
/* With mean 0 and variance 1. */
double gradlab_normal(gradlab_random *stream);

#ifdef __cplusplus
}
#endif
