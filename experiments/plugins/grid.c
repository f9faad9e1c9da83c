/* A collective algorithm: the 2D-torus allreduce (Mikami et al. 2018), which needs no real torus. */
#include <gradlab/plugin.h>

/* The grid is as square as the machines allow. A prime number of them makes one row. */
static int rows(const gradlab_shape *shape)
{
    int most = 1;
    for (int tried = 2; tried * tried <= shape->machines; tried++)
        most = shape->machines % tried ? most : tried;
    return most;
}

static int blocks(const gradlab_shape *shape)
{
    return shape->machines;
}

static int rounds(const gradlab_shape *shape)
{
    return 2 * (rows(shape) - 1 + shape->machines / rows(shape) - 1);
}

/* The first half sums, along rows and then along columns. The second half retraces it to share the sums. */
static void schedule(const gradlab_shape *shape, int rank, int round, gradlab_step *step)
{
    int height = rows(shape), width = shape->machines / height;
    bool summing = round < rounds(shape) / 2;
    int turn = summing ? round : rounds(shape) - 1 - round;
    /* The rank has this place in a ring, whose ranks lie `apart` and pass parts of `span` blocks from `base`.
     */
    int size = width, place = rank % width, apart = 1, base = 0, span = height;
    if (turn >= width - 1) {
        turn -= width - 1;
        base = place * height;
        size = height, place = rank / width, apart = width, span = 1;
    }
    int next = rank + ((place + 1) % size - place) * apart;
    int last = rank + ((place + size - 1) % size - place) * apart;
    int part = (place + size - 1 - turn) % size;
    gradlab_add_move(step, summing ? GRADLAB_SEND : GRADLAB_STORE, next, base + part * span, span);
    gradlab_add_move(step, summing ? GRADLAB_APPEND : GRADLAB_SEND, last,
                     base + (part + size - 1) % size * span, span);
}

static gradlab_cost cost(const gradlab_shape *shape)
{
    double others = (shape->machines - 1.0) / shape->machines;
    return (gradlab_cost){"2(r + P/r - 2) L + 2f M/B", .latencies = rounds(shape), .vectors = 2 * others,
                          .additions = others, .symbols = {{'r', rows(shape)}}};
}

GRADLAB_PLUGIN(registry)
{
    static const gradlab_algorithm grid = {
        .about = {"grid", "rings along the rows and the columns of a grid"},
        .idea =
            "The machines form a grid of r rows. Each row sums the vector round a ring, which leaves every "
            "column with one part to sum round its own. It sends as little as one ring, in far fewer rounds.",
        .assumptions = "A machine sends and receives at once.",
        .needs_commutativity = true,
        .blocks = blocks,
        .rounds = rounds,
        .schedule = schedule,
        .cost = cost};
    gradlab_add_algorithm(registry, "allreduce", &grid);
}
