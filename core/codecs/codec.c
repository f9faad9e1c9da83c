#include "codecs/codec.h"

const char *const feedback_names[] = {"auto", "classic", "reset", "ef21", "none", NULL};

void compression_resolve(compression *how, feedback_kind for_biased)
{
    if (!compression_encodes(how))
        how->feedback = FEEDBACK_NONE;
    else if (how->feedback == FEEDBACK_AUTO)
        how->feedback = compression_codec(how)->biased ? for_biased : FEEDBACK_NONE;
}

double compression_distortion(const compression *how)
{
    const gradlab_codec *codec = compression_codec(how);
    return codec->distortion ? codec->distortion(&how->codec.settings) : 1;
}

/* An update -a x with relative variance v leaves ((1 - a)^2 + a^2 v) |x|^2, which is least at 1 / (1 + v). */
double compression_damping(const compression *how, int senders)
{
    bool fed_back = how->feedback != FEEDBACK_AUTO && how->feedback != FEEDBACK_NONE;
    return fed_back || compression_codec(how)->biased ? 1 : 1 / (1 + compression_distortion(how) / senders);
}
