#include "codecs/codec.h"

/* clang-format off */
#define CODECS(X) \
    X(codec_none) \
    X(codec_float16) \
    X(codec_top_k) \
    X(codec_random_k) \
    X(codec_qsgd) \
    X(codec_sign) \
    X(codec_powersgd) \
    /* end */
/* clang-format on */

FAMILY(codecs, "codec", gradlab_codec, CODECS);
