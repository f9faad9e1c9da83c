/* A user's choice of codec, and what follows from it. */
#pragma once

#include "gradlab/codec.h"
#include "support/family.h"

/* What a sender does with the part of an update that its encoding left out. */
typedef enum {
    FEEDBACK_AUTO,
    FEEDBACK_CLASSIC, /* adds it to its next update */
    FEEDBACK_RESET,   /* adds it to its own model, and takes its next steps from there (Xie et al. 2020) */
    FEEDBACK_EF21,    /* sends the change from its last estimate, which receivers keep too (Richtarik et al.
                         2021) */
    FEEDBACK_NONE,
} feedback_kind;

extern const char *const feedback_names[]; /* in that order; ends with NULL */

typedef struct {
    member_choice codec;    /* of a gradlab_codec; without a member nothing is encoded */
    feedback_kind feedback; /* never FEEDBACK_AUTO once it is resolved */
} compression;

extern const family codecs;
extern const gradlab_codec codec_none;

static inline const gradlab_codec *compression_codec(const compression *how)
{
    return how->codec.member ? how->codec.member : &codec_none;
}

static inline bool compression_encodes(const compression *how)
{
    return compression_codec(how) != &codec_none;
}

/* Replaces FEEDBACK_AUTO: by `for_biased` if the codec is biased, and otherwise by none. Without a codec
 * nothing is left out, so any feedback becomes none. */
void compression_resolve(compression *how, feedback_kind for_biased);

double compression_distortion(const compression *how);
/* An unbiased encoding adds noise. This is the share of their updates that so many senders can apply without
 * the noise outgrowing the progress. */
double compression_damping(const compression *how, int senders);
