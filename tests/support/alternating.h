/* A codec as a plug-in might write it: it has state, and leaves out every optional member. It sends the even
 * cells of a tensor and the odd ones in turn, and then a byte that says which. */
#pragma once

#include "gradlab/codec.h"

extern const gradlab_codec codec_alternating;
