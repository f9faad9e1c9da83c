#include "codecs/cells.h"

const gradlab_flag sparsifier_flags[] = {{"keep", GRADLAB_NUMBER, offsetof(sparsifier_settings, keep),
                                          "the share of the cells that are sent", .preset = "0.1",
                                          .positive = true, .most = 1},
                                         {0}};

double sparsifier_distortion(const void *settings)
{
    return 1 - ((const sparsifier_settings *)settings)->keep;
}
