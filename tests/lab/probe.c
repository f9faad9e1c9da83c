/* A study for testing the laboratory: its cost is (y - x)^2 + seed, and it diverges for y above 10. Only x =
 * 99 gives the field `rare`, and an x above 1000 is refused.
 *
 * It appends what it does to the file $PROBE_LOG. The run whose x is $PROBE_CRASH crashes; the one whose x is
 * $PROBE_HOLD logs its process id and waits to be killed. Each run says that it needs the share
 * $PROBE_MEMORY_SHARE of all memory. */
#include "cli/command.h"
#include "simgrid/simgrid.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_HOLD_S = 60 };

typedef struct {
    int x, spare;
    double y, target;
    const char *label, *data, *output;
    const char *contents;
} settings;

static const option_group options = {
    "Probe",
    (const option[]){
        {.name = "x",
         .kind = OPTION_INT,
         .offset = offsetof(settings, x),
         .preset = "1",
         .help = "the best y"},
        {.name = "y",
         .kind = OPTION_NUMBER,
         .offset = offsetof(settings, y),
         .preset = "0",
         .help = "a guess"},
        {.name = "spare", .kind = OPTION_INT, .offset = offsetof(settings, spare), .help = "unread"},
        {.name = "target",
         .kind = OPTION_NUMBER,
         .offset = offsetof(settings, target),
         .help = "a cost to reach"},
        {.name = "label", .kind = OPTION_TEXT, .offset = offsetof(settings, label), .help = "free text"},
        {.name = "data",
         .kind = OPTION_INPUT,
         .offset = offsetof(settings, data),
         .help = "copied into the row"},
        {.name = "output", .kind = OPTION_OUTPUT, .offset = offsetof(settings, output), .help = "gets x"},
        {0},
    },
};

static void log_event(const char *what, int number)
{
    FILE *log = g_getenv("PROBE_LOG") ? fopen(g_getenv("PROBE_LOG"), "a") : NULL;
    if (!log)
        return;
    fprintf(log, "%s %d\n", what, number);
    fclose(log);
}

static void *load(const void *path, GError **error)
{
    char *contents = NULL;
    log_event("load", 0);
    g_file_get_contents(path, &contents, NULL, error);
    return contents;
}

static bool prepare(trial *run, GError **error)
{
    settings *given = run->settings;
    if (given->x > 1000)
        return fail_input(error, "x is too large");
    const char *share = g_getenv("PROBE_MEMORY_SHARE");
    memory_limits limits = memory_limits_read();
    if (share && !trial_needs_memory(run, g_ascii_strtod(share, NULL) * memory_shared_room_bytes(&limits),
                                     "nothing", error))
        return false;
    return !given->data || (given->contents = trial_load(run, given->data, load, given->data, g_free, error));
}

static bool execute(trial *run, G_GNUC_UNUSED const cluster *on, json_t *row, GError **error)
{
    const settings *given = run->settings;
    g_autofree char *x = g_strdup_printf("%d", given->x);
    if (g_getenv("PROBE_MEMORY_SHARE")) {
        log_event("start", given->x);
        g_usleep(G_USEC_PER_SEC / 20);
    }
    if (g_strcmp0(x, g_getenv("PROBE_CRASH")) == 0)
        raise(SIGUSR1);
    if (g_strcmp0(x, g_getenv("PROBE_HOLD")) == 0) {
        log_event("hold", getpid());
        sleep(LONGEST_HOLD_S);
    }
    log_event("run", given->x);
    puts("chatter from the run");
    double cost = (given->y - given->x) * (given->y - given->x) + (double)run->seed;
    row_set_text(row, "status", given->y > 10 ? "diverged" : cost <= given->target ? "reached" : "exhausted");
    row_set_number(row, "cost", given->y > 10 ? 0 : cost);
    row_set_text(row, "contents", given->contents);
    row_set_number(row, "objective", cost);
    if (given->x == 99)
        row_set_text(row, "rare", "seen");
    trial_add_point(run, json_pack("{si sf}", "passes", 1, "objective", cost));
    return !given->output || g_file_set_contents(given->output, x, -1, error);
}

static const char *why_idle(G_GNUC_UNUSED const trial *run, const char *name)
{
    return g_str_equal(name, "spare") ? "nothing reads it" : NULL;
}

static const study probe = {
    .about = {"probe", "test the laboratory"},
    .sections = (const option_section[]){{&options}, {0}},
    .settings_size = sizeof(settings),
    .headline = (const char *const[]){"status", "cost", NULL},
    .prepare = prepare,
    .execute = execute,
    .why_idle = why_idle,
};

/* The linker takes this list in place of the built-in one. */
const family studies = {"study", (const member *const[]){&probe.about, NULL}};

int main(int argc, char **argv)
{
    /* Figures have their own tests, and would take most of the time of these. */
    g_setenv("PATH", "/nonexistent", true);
    if (argc > 1 && !g_str_has_prefix(argv[1], "--"))
        return cli_main(argv, &simgrid_cluster, NULL);
    g_autofree char **words = g_new(char *, argc + 2);
    memcpy(words + 1, argv, (argc + 1) * sizeof *argv);
    words[0] = argv[0];
    words[1] = "probe";
    return cli_main(words, &simgrid_cluster, NULL);
}
