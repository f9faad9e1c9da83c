/* One message's time between two machines, as half of a round trip. Real machines also time what that cannot
 * show, for calibration/sockets.h: an exchange both ways at once and, if there are three of them, a ring and
 * a fan-out, where one sends to the other two in turn. */
#include "studies/platform_idle.h"
#include "studies/platform_options.h"
#include "studies/repeats.h"

/* A short message is timed over many trips, so that the clock and the barrier do not count. */
enum { LEAST_BYTES_A_TIMING = 1 << 16, MOST_TRIPS = 100 };
/* Ranks leave a barrier in step, and take a few rounds to fall out of it. */
enum { LEAST_ROUNDS = 6 };

typedef struct {
    uint64_t size_bytes;
    platform_settings platform;
    repeat_settings repeats;
} ping_pong_settings;

/* A fan-out is timed in both orders, since TCP lastingly favours one connection over another. */
typedef enum { ONE_WAY, EXCHANGE, RING, FAN_OUT, FAN_OUT_REVERSED, PATTERNS } pattern;

/* One rank's part in a pattern. */
typedef struct {
    net_rounds rounds; /* first, so that a pointer to one is a pointer to the other */
    pattern shape;
    int rank, next, count;
    uint64_t size_bytes;
    net_transfer transfers[2];
} part;

enum { NOBODY = -1 };

typedef struct {
    int to, from;
} peers;

static int fan_out_target(pattern shape, int round)
{
    return shape == FAN_OUT ? 1 + round : 2 - round;
}

static peers peers_in(pattern shape, int rank, int round)
{
    const peers idle = {NOBODY, NOBODY};
    switch (shape) {
    case ONE_WAY:
        return rank > 1 ? idle : rank == round % 2 ? (peers){!rank, NOBODY} : (peers){NOBODY, !rank};
    case EXCHANGE:
        return rank > 1 ? idle : (peers){!rank, !rank};
    case RING:
        return (peers){(rank + 1) % 3, (rank + 2) % 3};
    default:
        return rank == 0                              ? (peers){fan_out_target(shape, round), NOBODY}
               : rank == fan_out_target(shape, round) ? (peers){NOBODY, 0}
                                                      : idle;
    }
}

static bool next_round(net_rounds *rounds, net_round *round)
{
    part *self = (part *)rounds;
    if (self->next == self->count)
        return false;
    peers with = peers_in(self->shape, self->rank, self->next++);
    *round = (net_round){self->transfers};
    if (with.to != NOBODY)
        self->transfers[round->count++] = (net_transfer){with.to, true, self->size_bytes};
    if (with.from != NOBODY)
        self->transfers[round->count++] = (net_transfer){with.from, false, self->size_bytes};
    return true;
}

typedef struct {
    const ping_pong_settings *settings;
    int trips, patterns;
    repeat_times times[PATTERNS];
} rally;

static int rounds_of(const rally *game, pattern shape)
{
    return shape == ONE_WAY ? 2 * game->trips : shape >= FAN_OUT ? 2 : MAX(game->trips, LEAST_ROUNDS);
}

static bool play(net *self, int shape, void *context)
{
    const rally *game = context;
    part own = {{next_round}, shape, self->rank, 0, rounds_of(game, shape), game->settings->size_bytes};
    net_run_rounds(self, &own.rounds);
    return shape < FAN_OUT || self->rank == fan_out_target(shape, 0);
}

static void play_once(net *self, void *context)
{
    play(self, ONE_WAY, context);
}

static void play_timed(net *self, void *context)
{
    rally *game = context;
    repeats_time(self, game->settings->repeats.count, game->patterns, play, game, game->times);
}

static bool prepare(trial *run, GError **error)
{
    return platform_prepare(run, &((ping_pong_settings *)run->settings)->platform, error);
}

static void fill_row(const rally *game, json_t *row)
{
    const repeat_times *times = game->times;
    double legs = rounds_of(game, ONE_WAY);
    repeats_fill_row(row, (repeat_times){times[ONE_WAY].median_s / legs, times[ONE_WAY].fastest_s / legs,
                                         times[ONE_WAY].slowest_s / legs});
    row_set_number(row, "exchange_s", times[EXCHANGE].median_s / rounds_of(game, EXCHANGE));
    if (game->patterns <= RING)
        return;
    row_set_number(row, "ring_s", times[RING].median_s / rounds_of(game, RING));
    row_set_number(row, "first_of_two_s", (times[FAN_OUT].median_s + times[FAN_OUT_REVERSED].median_s) / 2);
}

static bool execute(trial *run, const cluster *on, json_t *row, GError **error)
{
    const ping_pong_settings *settings = run->settings;
    int ranks = on->processes ? CLAMP(on->processes(), 2, 3) : 2;
    int trips = (int)CLAMP(LEAST_BYTES_A_TIMING / (settings->size_bytes + 1), 1, MOST_TRIPS);
    rally game = {settings, on->simulated ? 1 : trips, ranks == 3 ? PATTERNS : RING};
    g_auto(cluster_outcome) outcome = {0};
    if (!on->run(&settings->platform, run->seed,
                 &(net_task){ranks, &game, on->simulated ? play_once : play_timed}, &outcome, error))
        return false;
    if (on->simulated)
        row_set_number(row, "simulated_s", outcome.elapsed_s / 2);
    else
        fill_row(&game, row);
    return true;
}

static const char *why_idle(const trial *run, const char *name)
{
    const ping_pong_settings *settings = run->settings;
    const char *reason = repeats_why_idle(run, name);
    return reason ? reason : platform_why_idle(run, &settings->platform, (platform_use){2}, name);
}

static const option_group message_options = {
    "Message", (const option[]){{"size", OPTION_SIZE, offsetof(ping_pong_settings, size_bytes),
                                 .field = "size_bytes", .preset = "1..4MiB:x2", .help = "of the message"},
                                {0}}};

const study study_ping_pong = {
    .about = {"ping-pong", "time one message between two machines, for calibrate"},
    .examples =
        (const char *const[]){"mpirun -n 3 --map-by node gradlab-mpi ping-pong --format csv > ping-pong.csv",
                              "gradlab ping-pong --platform infiniband --size 8,1MiB", NULL},
    .sections = (const option_section[]){{&message_options, 0},
                                         {&platform_options, offsetof(ping_pong_settings, platform)},
                                         {&repeat_options, offsetof(ping_pong_settings, repeats)},
                                         {0}},
    .settings_size = sizeof(ping_pong_settings),
    .headline = (const char *const[]){"size_bytes", "simulated_s", "measured_s", "fastest_s", "slowest_s",
                                      "exchange_s", "ring_s", "first_of_two_s", NULL},
    .prepare = prepare,
    .execute = execute,
    .why_idle = why_idle,
};
