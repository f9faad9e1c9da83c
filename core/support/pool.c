/* One queue under one lock. Waking a thread takes about as long as a small job, so a thread with nothing to
 * do watches for a moment before it sleeps. It yields as it watches, in case cores are fewer than threads. */
#include "support/pool.h"

#include <pthread.h>
#include <sched.h>

enum { WATCH_US = 200 };

/* Not GLib's locks, which ThreadSanitizer cannot see. */
struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came, job_ended;
    GQueue queue;
    atomic_bool has_work; /* or is closing; for watching without the lock */
    bool closing;
    int most_helpers, helpers, busy_helpers;
    pthread_t ids[];
};

pool *pool_new(int threads)
{
    if (threads <= 1)
        return NULL;
    pool *self = g_malloc0(sizeof *self + (size_t)(threads - 1) * sizeof *self->ids);
    self->most_helpers = threads - 1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_came, NULL);
    pthread_cond_init(&self->job_ended, NULL);
    return self;
}

void pool_free(pool *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->has_work = self->closing = true;
    pthread_cond_broadcast(&self->work_came);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->helpers; i++)
        pthread_join(self->ids[i], NULL);
    pthread_cond_destroy(&self->job_ended);
    pthread_cond_destroy(&self->work_came);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

/* A sleeper on the lock would cost as much to wake as one on the queue. */
static void take_lock(pool *self)
{
    enum { TRIES = 200 };
    for (int i = 0; i < TRIES; i++)
        if (pthread_mutex_trylock(&self->lock) == 0)
            return;
    pthread_mutex_lock(&self->lock);
}

/* The functions from here to `finish` are entered and left with the lock held. */

static void wait_for(pool *self, const atomic_bool *flag, pthread_cond_t *signal)
{
    pthread_mutex_unlock(&self->lock);
    int64_t until_us = g_get_monotonic_time() + WATCH_US;
    bool seen;
    while (!(seen = *flag) && g_get_monotonic_time() < until_us)
        sched_yield();
    take_lock(self);
    if (!seen && !*flag)
        pthread_cond_wait(signal, &self->lock);
}

static void run_queued(pool *self, pool_job *job)
{
    g_queue_unlink(&self->queue, &job->link);
    job->queued = false;
    self->has_work = self->queue.length > 0;
    pthread_mutex_unlock(&self->lock);
    job->work(job->context);
    take_lock(self);
    job->done = true;
    pthread_cond_broadcast(&self->job_ended);
}

static void *help(void *context)
{
    pool *self = context;
    take_lock(self);
    while (!self->closing) {
        if (!self->queue.head) {
            wait_for(self, &self->has_work, &self->work_came);
            continue;
        }
        self->busy_helpers++;
        run_queued(self, self->queue.head->data);
        self->busy_helpers--;
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void enqueue(pool *self, pool_job *job, bool urgent)
{
    job->link = (GList){.data = job};
    job->queued = true;
    job->done = false;
    (urgent ? g_queue_push_head_link : g_queue_push_tail_link)(&self->queue, &job->link);
    self->has_work = true;
    pthread_cond_signal(&self->work_came);
    if (self->helpers == self->most_helpers || (int)self->queue.length <= self->helpers - self->busy_helpers)
        return;
    if (pthread_create(&self->ids[self->helpers], NULL, help, self) == 0)
        self->helpers++;
    else
        self->most_helpers = self->helpers;
}

static void finish(pool *self, pool_job *job, bool takes_other_work)
{
    while (!job->done) {
        if (job->queued)
            run_queued(self, job);
        else if (takes_other_work && self->queue.head)
            run_queued(self, self->queue.head->data);
        else
            wait_for(self, &job->done, &self->job_ended);
    }
}

bool pool_start(pool *self, pool_job *job)
{
    take_lock(self);
    enqueue(self, job, false);
    bool helped = self->helpers > 0;
    pthread_mutex_unlock(&self->lock);
    return helped;
}

void pool_join(pool *self, pool_job *job)
{
    if (job->done)
        return;
    take_lock(self);
    finish(self, job, true);
    pthread_mutex_unlock(&self->lock);
}

typedef struct {
    void (*each)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
} loop;

static void take_turns(void *context)
{
    loop *shared = context;
    for (size_t index; (index = shared->next++) < shared->count;)
        shared->each(shared->context, index);
}

/* The caller waits for the loop, so its jobs go first. It takes no other work, which could be another loop,
 * and so on until its stack is full. */
void pool_for(pool *self, size_t count, void (*each)(void *context, size_t index), void *context)
{
    loop shared = {each, context, count};
    if (!self || count < 2) {
        take_turns(&shared);
        return;
    }
    take_lock(self);
    size_t helpers = MIN((size_t)self->most_helpers, count - 1);
    g_autofree pool_job *jobs = g_new(pool_job, helpers);
    for (size_t i = 0; i < helpers; i++) {
        jobs[i] = (pool_job){take_turns, &shared};
        enqueue(self, &jobs[i], true);
    }
    pthread_mutex_unlock(&self->lock);
    take_turns(&shared);
    take_lock(self);
    for (size_t i = 0; i < helpers; i++)
        finish(self, &jobs[i], false);
    pthread_mutex_unlock(&self->lock);
}
