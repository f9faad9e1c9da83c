#include "support/fiber.h"

#include <errno.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define SANITIZER(call) call
#else
#define SANITIZER(call)
#endif

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define THREAD_SANITIZER(call) call
#else
#define THREAD_SANITIZER(call)
#endif

/* Boost.Context declares these with C linkage, but in a C++ header. */
typedef struct {
    void *context, *data;
} context_transfer;
context_transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *stack_top, size_t size_bytes, void (*entry)(context_transfer));

enum { GUARD_BYTES = 64 << 10, PAGE_BYTES = 4096 };

struct fiber {
    void *other; /* where the side that is not running goes on */
    char *stack;
    size_t stack_bytes;
    void (*body)(void *argument);
    void *argument;
    bool ended;
    /* The sanitizers must be told of every change of stack. */
    const void *caller_stack;
    size_t caller_stack_bytes;
    void *own_frames, *caller_frames;
    void *own_history, *caller_history;
};

static void enter(fiber *self, context_transfer from)
{
    self->other = from.context;
    SANITIZER(
        __sanitizer_finish_switch_fiber(self->own_frames, &self->caller_stack, &self->caller_stack_bytes));
}

void fiber_pause(fiber *self)
{
    SANITIZER(__sanitizer_start_switch_fiber(self->ended ? NULL : &self->own_frames, self->caller_stack,
                                             self->caller_stack_bytes));
    THREAD_SANITIZER(__tsan_switch_to_fiber(self->caller_history, 0));
    enter(self, jump_fcontext(self->other, NULL));
}

static void start(context_transfer from)
{
    fiber *self = from.data;
    enter(self, from);
    self->body(self->argument);
    self->ended = true;
    fiber_pause(self);
}

bool fiber_resume(fiber *self)
{
    SANITIZER(__sanitizer_start_switch_fiber(&self->caller_frames, self->stack, self->stack_bytes));
    THREAD_SANITIZER(self->caller_history = __tsan_get_current_fiber());
    THREAD_SANITIZER(__tsan_switch_to_fiber(self->own_history, 0));
    self->other = jump_fcontext(self->other, self).context;
    SANITIZER(__sanitizer_finish_switch_fiber(self->caller_frames, NULL, NULL));
    return !self->ended;
}

fiber *fiber_new(void (*body)(void *argument), void *argument, size_t stack_bytes, GError **error)
{
    char *guard = mmap(NULL, GUARD_BYTES + stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_BYTES, PROT_NONE)) {
        fail_system(error, "no room for another machine's stack: %s", g_strerror(errno));
        return NULL;
    }
    fiber *self = g_new(fiber, 1);
    *self =
        (fiber){.stack = guard + GUARD_BYTES, .stack_bytes = stack_bytes, .body = body, .argument = argument};
    THREAD_SANITIZER(self->own_history = __tsan_create_fiber(0));
    madvise(self->stack, stack_bytes, MADV_NOHUGEPAGE);
    self->other = make_fcontext(self->stack + stack_bytes, stack_bytes, start);
    return self;
}

void fiber_free(fiber *self)
{
    /* The first frames never returned, and their poison would pass to the next user of these addresses. */
    SANITIZER(__asan_unpoison_memory_region(self->stack + self->stack_bytes - PAGE_BYTES, PAGE_BYTES));
    THREAD_SANITIZER(__tsan_destroy_fiber(self->own_history));
    munmap(self->stack - GUARD_BYTES, GUARD_BYTES + self->stack_bytes);
    g_free(self);
}
