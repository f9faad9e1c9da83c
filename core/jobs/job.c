#include "jobs/job.h"

#include <math.h>
#include <string.h>

/* clang-format off */
#define JOBS(X) \
    X(job_wordcount) \
    X(job_sort) \
    X(job_join) \
    X(job_groupby) \
    X(job_sum) \
    X(job_schedule)
/* clang-format on */

FAMILY(jobs, "job", job, JOBS);

enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    double load;
    uint64_t rows;
    char text[];
} report;

job_run *job_run_new(const job *kind, const job_settings *settings, const void *data)
{
    int ranks = settings->workers + (kind->helpers ? kind->helpers(settings) : 0);
    job_run *run = g_new(job_run, 1);
    *run = (job_run){kind, settings, data, ranks, g_new(GString *, ranks), g_new0(double, ranks)};
    for (int rank = 0; rank < ranks; rank++)
        run->answers[rank] = g_string_new(NULL);
    return run;
}

void job_run_free(job_run *run)
{
    for (int rank = 0; rank < run->ranks; rank++)
        if (run->answers[rank])
            g_string_free(run->answers[rank], true);
    g_free(run->answers);
    g_free(run->loads);
    g_free(run);
}

void job_report(net *self, const job_run *run, double load, uint64_t rows, GString *text)
{
    size_t size_bytes = run->settings->wants_answer ? text->len : 0, sent = 0;
    g_autofree report *piece = g_malloc(sizeof *piece + MIN(size_bytes, PIECE_BYTES));
    *piece = (report){load, rows};
    do {
        size_t length = MIN(size_bytes - sent, PIECE_BYTES);
        memcpy(piece->text, text->str + sent, length);
        net_observe(self, piece, sizeof *piece + length);
        *piece = (report){0};
        sent += length;
    } while (sent < size_bytes);
    g_string_truncate(text, 0);
}

static bool observe(void *context, int rank, const void *data, size_t size_bytes)
{
    job_run *run = context;
    const report *piece = data;
    run->loads[rank] += piece->load;
    run->answer_rows += piece->rows;
    g_string_append_len(run->answers[rank], piece->text, (gssize)(size_bytes - sizeof *piece));
    return true;
}

static void body(net *self, void *context)
{
    const job_run *run = context;
    run->job->body(self, run);
}

net_task job_task(job_run *run)
{
    return (net_task){.ranks = run->ranks, .context = run, .body = body, .observer = observe};
}

GString *job_take_answer(job_run *run)
{
    GString *answer = g_steal_pointer(&run->answers[0]);
    for (int rank = 1; rank < run->ranks; rank++) {
        g_autoptr(GString) part = g_steal_pointer(&run->answers[rank]);
        g_string_append_len(answer, part->str, (gssize)part->len);
    }
    return answer;
}

double job_imbalance(const job_run *run)
{
    double total = 0, heaviest = 0;
    for (int worker = 0; worker < run->settings->workers; worker++) {
        total += run->loads[worker];
        heaviest = MAX(heaviest, run->loads[worker]);
    }
    return total > 0 ? heaviest * run->settings->workers / total : 1;
}

collective_plan job_plan(const job_settings *settings, const collective_op *op,
                         const collective_algorithm *named, collective_request request)
{
    request.machines = settings->workers;
    request.chooser = settings->chooser;
    collective_plan plan;
    if (!collective_plan_with(&plan, op, named, &request, NULL))
        g_assert_not_reached();
    return plan;
}

void job_append_number(GString *out, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    /* Most figures are whole, and the C library is slow to print a double. */
    if (fabs(value) < 1e15 && value == trunc(value))
        g_string_append_len(out, text, g_snprintf(text, sizeof text, "%lld", (long long)value));
    else if (!isnan(value))
        g_string_append(out, g_ascii_formatd(text, sizeof text, "%.15g", value));
}
