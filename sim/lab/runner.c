#include "lab/runner.h"

#include "lab/progress.h"
#include "lab/trial.h"
#include "plugins/fatal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

enum { REDRAW_MS = 200 };

/* A child answers with its record and status 0, or with FAILURE_MARK, a message and the fault as its status.
 * After a misuse or a crash in users' code, the mark is FATAL_MARK. */
enum { FAILURE_MARK = '!', FATAL_MARK = '?' };

typedef struct {
    trial *run;
    pid_t id;
    int pipe;
    GString *answer;
    run_progress *progress; /* in memory that the child shares */
} child;

typedef struct {
    lab *lab;
    runner_listener listener;
    void *context;
    GArray *children;
    int signals;
    run_progress *progress; /* one for each trial */
    double room_bytes;      /* for all children together */
    size_t ended, failed;
    const trial *first_failed;
    GError *first_failure;
} runner;

static void share_progress(void *shared, run_progress now)
{
    *(run_progress *)shared = now;
}

G_GNUC_NORETURN static void be_child(trial *run, pid_t parent, int pipe, run_progress *shared)
{
    run->books->on_progress = share_progress;
    run->books->progress_context = shared;
    /* Even kill -9 of the parent leaves no orphan. The parent may have died before the request. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(FAULT_SYSTEM);
    /* What a user's program prints must not land among the rows. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    static const char mark[] = {FATAL_MARK, 0};
    fatal_report_to(pipe, mark, "");
    FILE *answer = fdopen(pipe, "w");
    GError *error = NULL;
    json_t *record = trial_execute(run, &error);
    int status = record ? 0 : g_error_matches(error, FAULT_DOMAIN, FAULT_INPUT) ? FAULT_INPUT : FAULT_SYSTEM;
    if (!record)
        fprintf(answer, "%c%s", FAILURE_MARK, error->message);
    else if (json_dumpf(record, answer, JSON_COMPACT) != 0)
        status = FAULT_SYSTEM;
    json_decref(record);
    g_clear_error(&error);
    fflush(NULL);
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(status);
}

static bool start_child(runner *self, trial *run, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_system(error, "cannot start a run: %s; try fewer --jobs", g_strerror(errno));
    run_progress *shared = self->progress + self->ended + self->children->len;
    fflush(NULL);
    pid_t parent = getpid(), id = fork();
    if (id == 0)
        be_child(run, parent, ends[1], shared);
    int cause = errno;
    close(ends[1]);
    if (id < 0) {
        close(ends[0]);
        return fail_system(error, "cannot start a run: %s; try fewer --jobs", g_strerror(cause));
    }
    g_array_append_vals(self->children, &(child){run, id, ends[0], g_string_new(NULL), shared}, 1);
    return true;
}

static int reap(const child *ended)
{
    int status = 0;
    close(ended->pipe);
    while (waitpid(ended->id, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static GError *failure_of(int status, const char *answer)
{
    if (WIFSIGNALED(status))
        return g_error_new(FAULT_DOMAIN, FAULT_SYSTEM, "the simulation crashed (%s%s)",
                           strsignal(WTERMSIG(status)),
                           WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "");
    if (*answer == FATAL_MARK)
        return g_error_new_literal(
            FAULT_DOMAIN, WEXITSTATUS(status) == FAULT_INPUT ? FAULT_MISUSE : FAULT_SYSTEM, answer + 1);
    if (*answer == FAILURE_MARK)
        return g_error_new_literal(FAULT_DOMAIN, WEXITSTATUS(status), answer + 1);
    if (WEXITSTATUS(status) != 0 || !*answer)
        return g_error_new(FAULT_DOMAIN, FAULT_SYSTEM, "the simulation exited early, with status %d",
                           WEXITSTATUS(status));
    return NULL;
}

/* By number rather than by time, so that the message does not depend on --jobs. */
static void keep_first_failure(runner *self, const trial *run, GError *failure)
{
    if (self->failed++ > 0 && self->first_failed->books->number < run->books->number) {
        g_error_free(failure);
        return;
    }
    g_clear_error(&self->first_failure);
    self->first_failed = run;
    self->first_failure = failure;
}

static bool read_child(runner *self, size_t index, GError **error)
{
    child each = g_array_index(self->children, child, index);
    char block[1 << 16];
    ssize_t count = read(each.pipe, block, sizeof block);
    if (count > 0)
        g_string_append_len(each.answer, block, count);
    if (count > 0 || (count < 0 && errno == EINTR))
        return true;
    g_array_remove_index_fast(self->children, index);
    g_autoptr(GString) answer = each.answer;
    self->ended++;
    GError *failure = failure_of(reap(&each), answer->str);
    if (!failure)
        return self->listener(self->context, each.run, answer->str, error);
    keep_first_failure(self, each.run, failure);
    return true;
}

static bool wait_for_children(runner *self, GError **error)
{
    size_t count = self->children->len;
    g_autofree struct pollfd *watched = g_new(struct pollfd, count + 1);
    for (size_t i = 0; i <= count; i++)
        watched[i] =
            (struct pollfd){i < count ? g_array_index(self->children, child, i).pipe : self->signals, POLLIN};
    poll(watched, count + 1, REDRAW_MS);
    struct signalfd_siginfo received;
    if (watched[count].revents && read(self->signals, &received, sizeof received) > 0) {
        self->lab->interrupted = (int)received.ssi_signo;
        return fail_system(error, "interrupted");
    }
    for (size_t i = count; i-- > 0;)
        if (watched[i].revents && !read_child(self, i, error))
            return false;
    return true;
}

static bool fits_beside_children(const runner *self, const trial *next)
{
    double needed_bytes = next->books->memory_bytes;
    for (size_t i = 0; i < self->children->len; i++)
        needed_bytes += g_array_index(self->children, child, i).run->books->memory_bytes;
    if (needed_bytes <= self->room_bytes)
        return true;
    lab_tell(self->lab, "some runs wait for others to end, since %d at once would not fit in memory",
             self->lab->jobs);
    return false;
}

/* A trial that is timed on the wall clock has the machine to itself. */
static bool may_start(const runner *self, const trial *next)
{
    size_t running = self->children->len;
    return running == 0 ||
           (running < (size_t)self->lab->jobs && next->simulated &&
            g_array_index(self->children, child, 0).run->simulated && fits_beside_children(self, next));
}

/* The cores that no running trial has, shared among the trials that are about to start. */
static int threads_for_next(const runner *self, size_t unstarted)
{
    if (self->lab->threads)
        return self->lab->threads;
    int free_cores = self->lab->cores, running = (int)self->children->len;
    for (int i = 0; i < running; i++)
        free_cores -= g_array_index(self->children, child, i).run->threads;
    int starting = (int)MIN(unstarted, (size_t)(self->lab->jobs - running));
    return MAX(1, (free_cores + starting - 1) / starting);
}

static void show_children(const runner *self, progress *shown, double elapsed_s)
{
    g_autofree run_progress *running = g_new(run_progress, self->children->len);
    for (size_t i = 0; i < self->children->len; i++)
        running[i] = *g_array_index(self->children, child, i).progress;
    progress_update(shown, self->ended, running, self->children->len, elapsed_s);
}

static bool run_children(runner *self, const GPtrArray *trials, GError **error)
{
    g_autoptr(GTimer) timer = g_timer_new();
    progress shown = {trials->len};
    for (size_t started = 0; self->ended < trials->len;) {
        while (started < trials->len && may_start(self, trials->pdata[started])) {
            trial *next = trials->pdata[started];
            next->threads = threads_for_next(self, trials->len - started++);
            if (!start_child(self, next, error))
                return false;
        }
        if (!wait_for_children(self, error))
            return false;
        if (!self->lab->quiet)
            show_children(self, &shown, g_timer_elapsed(timer, NULL));
    }
    return true;
}

static void stop_children(runner *self)
{
    for (size_t i = 0; i < self->children->len; i++) {
        child *each = &g_array_index(self->children, child, i);
        kill(each->id, SIGKILL);
        reap(each);
        g_string_free(each->answer, true);
    }
    g_array_unref(self->children);
}

static bool report_failures(const runner *self, GError **error)
{
    if (self->failed == 0)
        return true;
    g_propagate_error(error, g_error_copy(self->first_failure));
    if (self->first_failed->books->plan->trials->len > 1) {
        g_autofree char *first = trial_describe(self->first_failed);
        if (self->failed == 1)
            g_prefix_error(error, "%s failed: ", first);
        else
            g_prefix_error(error, "%s and %zu more failed: ", first, self->failed - 1);
    }
    return false;
}

/* On real machines no parent watches, so the run itself shows how far it is. */
typedef struct {
    progress shown;
    size_t ended;
    int64_t start_us;
} own_progress;

static void show_own(own_progress *self, const run_progress *running)
{
    progress_update(&self->shown, self->ended, running, running ? 1 : 0,
                    (double)(g_get_monotonic_time() - self->start_us) / G_USEC_PER_SEC);
}

static void on_own_progress(void *self, run_progress now)
{
    show_own(self, &now);
}

static bool run_in_place(const lab *in, const GPtrArray *trials, runner_listener listener, void *context,
                         GError **error)
{
    for (own_progress own = {{trials->len}, 0, g_get_monotonic_time()}; own.ended < trials->len;
         own.ended++) {
        trial *run = trials->pdata[own.ended];
        run->threads = MAX(1, in->threads);
        if (!in->quiet) {
            show_own(&own, NULL);
            run->books->on_progress = on_own_progress;
            run->books->progress_context = &own;
        }
        g_autoptr(json_t) record = trial_execute(run, error);
        run->books->on_progress = NULL;
        progress_erase();
        g_autofree char *text = record ? json_dumps(record, JSON_COMPACT) : NULL;
        if (!record || !listener(context, run, text, error))
            return false;
    }
    return true;
}

bool runner_run(lab *in, const GPtrArray *trials, runner_listener listener, void *context, GError **error)
{
    if (!in->cluster->simulated)
        return run_in_place(in, trials, listener, context, error);
    size_t shared_bytes = (trials->len + 1) * sizeof(run_progress);
    run_progress *shared =
        mmap(NULL, shared_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_system(error, "cannot start a run: %s", g_strerror(errno));

    /* Children inherit the mask, so Ctrl-C at a terminal is not mistaken for a crash of each. */
    sigset_t stops, before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, &before);
    runner self = {in,
                   listener,
                   context,
                   g_array_new(false, false, sizeof(child)),
                   signalfd(-1, &stops, SFD_CLOEXEC),
                   shared,
                   memory_shared_room_bytes(&in->memory)};
    bool done = run_children(&self, trials, error) && report_failures(&self, error);
    stop_children(&self);
    progress_erase();
    g_clear_error(&self.first_failure);
    close(self.signals);
    munmap(shared, shared_bytes);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return done;
}
