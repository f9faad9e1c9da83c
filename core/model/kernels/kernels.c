#include "model/kernels/kernels.h"

extern const kernel_set kernels_avx512, kernels_avx2, kernels_portable;

const kernel_set *const kernel_sets[] = {
#ifdef __x86_64__
    &kernels_avx512,
    &kernels_avx2,
#endif
    &kernels_portable,
    NULL,
};

const kernel_set *kernels_for_cpu(void)
{
    return kernels_within(SIZE_MAX);
}

const kernel_set *kernels_within(size_t lanes)
{
    const kernel_set *const *set = kernel_sets;
    while (set[1] && ((*set)->lanes > lanes || !(*set)->runs_here()))
        set++;
    return *set;
}
