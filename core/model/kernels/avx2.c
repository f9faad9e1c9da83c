#ifdef __x86_64__
#define KERNEL_SET kernels_avx2
#define LANES 8
#define REGISTERS 16
#define TARGET __attribute__((target("avx2,fma")))
#define RUNS_HERE (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#include "model/kernels/template.h"
#endif
