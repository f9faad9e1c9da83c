#ifdef __x86_64__
#define KERNEL_SET kernels_avx512
#define LANES 16
#define REGISTERS 32
#define TARGET __attribute__((target("avx512f,fma")))
#define RUNS_HERE __builtin_cpu_supports("avx512f")
#include "model/kernels/template.h"
#endif
