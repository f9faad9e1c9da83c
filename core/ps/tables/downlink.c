#include "ps/tables/downlink.h"

enum { SEVERAL_WRITERS = -1 };

typedef struct {
    int child;
    GBytes *pull;
} parked_read;

static size_t subscriber_words(const ps_downlink *downlink)
{
    return ((size_t)downlink->child_count + 63) / 64;
}

static uint64_t *subscribers_of(const ps_downlink *downlink, uint32_t id)
{
    return &downlink->subscribers[ps_model_slot(downlink->rows, id) * subscriber_words(downlink)];
}

ps_downlink *ps_downlink_new(const ps_config *config, ps_outbox *outbox, ps_uplink *uplink, int shard,
                             ps_child *children, int child_count)
{
    ps_downlink *downlink = g_new(ps_downlink, 1);
    ps_model *rows = uplink ? uplink->rows : ps_model_copy(config->initial, shard, config->servers);
    *downlink = (ps_downlink){.config = config,
                              .outbox = outbox,
                              .uplink = uplink,
                              .rows = rows,
                              .last_sent = ps_model_like(rows, rows->shard, rows->shards),
                              .sole_writers = g_new(int, ps_model_slots(rows)),
                              .children = children,
                              .child_count = child_count,
                              .clock = PS_START,
                              .laggards = child_count,
                              .announced = PS_START,
                              .parked = g_array_new(false, false, sizeof(parked_read))};
    downlink->subscribers = g_new0(uint64_t, ps_model_slots(rows) * subscriber_words(downlink));
    if (!uplink && !ps_rule_sums(&config->rule))
        downlink->optimizer = ps_optimizer_new(&config->rule, config->reach, rows, child_count);
    if (downlink->optimizer && ps_is_synchronous(config))
        ps_optimizer_step_by_clock(downlink->optimizer);
    for (int i = 0; i < child_count; i++)
        children[i].clock = children[i].held_clock = PS_START;
    ps_backlog_init(&downlink->changed, rows, downlink->last_sent, &config->priority,
                    random_open(config->seed, "send down", outbox->rank, uplink != NULL), &outbox->flops);
    return downlink;
}

void ps_downlink_free(ps_downlink *downlink)
{
    for (int i = 0; i < downlink->child_count; i++) {
        g_queue_clear_full(&downlink->children[i].held, (GDestroyNotify)g_bytes_unref);
        wire_writer_clear(&downlink->children[i].rows);
    }
    for (guint i = 0; i < downlink->parked->len; i++)
        g_bytes_unref(g_array_index(downlink->parked, parked_read, i).pull);
    g_array_unref(downlink->parked);
    ps_backlog_clear(&downlink->changed);
    g_clear_pointer(&downlink->optimizer, ps_optimizer_free);
    if (!downlink->uplink)
        ps_model_free(downlink->rows);
    ps_model_free(downlink->last_sent);
    g_free(downlink->sole_writers);
    g_free(downlink->subscribers);
    g_free(downlink->children);
    g_free(downlink);
}

static bool is_optimized(const ps_downlink *downlink, ps_row row)
{
    return downlink->optimizer && !row.kind->sparse;
}

/* Returns the bytes that the row adds to the network's load. */
static size_t draft_row(ps_downlink *downlink, int index, uint32_t id, ps_row row)
{
    ps_child *child = &downlink->children[index];
    size_t size_before = child->rows.size;
    ps_clock complete = downlink->uplink ? ps_uplink_complete(downlink->uplink, id) : downlink->clock;
    child->rows_complete = size_before ? MIN(child->rows_complete, complete) : complete;
    ps_row_write(ps_draft(&child->rows), id, row);
    if (is_optimized(downlink, row))
        ps_optimizer_sent(downlink->optimizer, index, id);
    downlink->outbox->flops += ps_row_cells(row).count;
    return child->address.rank == downlink->outbox->rank ? 0 : child->rows.size - size_before;
}

static uint16_t lead_of(const ps_downlink *downlink)
{
    return (uint16_t)CLAMP((int64_t)(downlink->furthest - downlink->clock), 0, UINT16_MAX);
}

static void post_rows(ps_downlink *downlink, ps_child *child, ps_message_kind kind, ps_clock clock)
{
    uint16_t lead = downlink->uplink ? downlink->uplink->most_lead : lead_of(downlink);
    ps_post(downlink->outbox, &child->rows, child->address,
            (ps_header){.kind = kind, .clock = clock, .batch = child->batches_applied, .lead = lead});
}

/* A row's only writer has it already. */
static size_t draft_for_subscribers(ps_downlink *downlink, uint32_t id)
{
    ps_row row = ps_model_row(downlink->rows, id);
    const uint64_t *subscribers = subscribers_of(downlink, id);
    int writer = downlink->sole_writers[ps_model_slot(downlink->rows, id)];
    size_t size_bytes = 0;
    for (size_t word = 0; word < subscriber_words(downlink); word++)
        for (uint64_t bits = subscribers[word]; bits; bits &= bits - 1) {
            int child = (int)word * 64 + __builtin_ctzll(bits);
            if (child != writer && downlink->children[child].clock != PS_FINISHED)
                size_bytes += draft_row(downlink, child, id, row);
        }
    if (downlink->config->budget_Bps > 0)
        ps_row_assign(ps_model_row(downlink->last_sent, id), ps_row_cells(row));
    return size_bytes;
}

double ps_downlink_send_early(ps_downlink *downlink, double allowance_bytes)
{
    double sent_bytes = 0;
    for (uint32_t id; sent_bytes < allowance_bytes && ps_backlog_take_best(&downlink->changed, &id);)
        sent_bytes += draft_for_subscribers(downlink, id);
    for (ps_child *child = downlink->children; child < downlink->children + downlink->child_count; child++)
        if (child->rows.size)
            post_rows(downlink, child, PS_EARLY, child->rows_complete);
    return sent_bytes;
}

static void announce(ps_downlink *downlink, ps_clock clock)
{
    downlink->announced = clock;
    uint32_t count = 0;
    const uint32_t *ids = downlink->config->push ? ps_backlog_take_all(&downlink->changed, &count) : NULL;
    for (uint32_t i = 0; i < count; i++)
        draft_for_subscribers(downlink, ids[i]);
    for (ps_child *child = downlink->children; child < downlink->children + downlink->child_count; child++)
        if (child->clock != PS_FINISHED)
            post_rows(downlink, child, PS_ANNOUNCE, clock);
}

/* False if the read has to wait; an aggregator has then asked for what it lacks. */
static bool answer(ps_downlink *downlink, parked_read read)
{
    wire_reader ids;
    ps_clock needed = ps_message_open(read.pull, &ids).clock;
    bool ready = downlink->uplink || downlink->clock >= needed;
    for (wire_reader each = ids; downlink->uplink && each.left;)
        ready &= ps_uplink_want(downlink->uplink, wire_get_u32(&each), needed) == PS_READY;
    if (!ready) {
        if (downlink->uplink)
            ps_uplink_post_pulls(downlink->uplink, needed);
        return false;
    }
    while (ids.left) {
        uint32_t id = wire_get_u32(&ids);
        ps_row row = ps_model_row(downlink->rows, id);
        subscribers_of(downlink, id)[read.child / 64] |= (uint64_t)1 << read.child % 64;
        if (downlink->config->budget_Bps > 0 && !ps_backlog_has(&downlink->changed, id))
            ps_row_assign(ps_model_row(downlink->last_sent, id), ps_row_cells(row));
        draft_row(downlink, read.child, id, row);
    }
    ps_child *child = &downlink->children[read.child];
    post_rows(downlink, child, PS_REPLY, child->rows_complete);
    return true;
}

static void answer_parked(ps_downlink *downlink)
{
    parked_read *reads = (parked_read *)downlink->parked->data;
    guint waiting = 0;
    for (guint i = 0; i < downlink->parked->len; i++)
        if (answer(downlink, reads[i]))
            g_bytes_unref(reads[i].pull);
        else
            reads[waiting++] = reads[i];
    g_array_set_size(downlink->parked, waiting);
}

static void note_change(ps_downlink *downlink, uint32_t id, int writer)
{
    bool known_to_all = downlink->child_count == 1 && writer != SEVERAL_WRITERS;
    if (known_to_all || (!downlink->config->push && downlink->config->budget_Bps == 0))
        return;
    int *sole_writer = &downlink->sole_writers[ps_model_slot(downlink->rows, id)];
    *sole_writer =
        !ps_backlog_has(&downlink->changed, id) || *sole_writer == writer ? writer : SEVERAL_WRITERS;
    ps_backlog_mark(&downlink->changed, id);
}

static void apply(ps_downlink *downlink, int child, GBytes *update)
{
    wire_reader body;
    downlink->children[child].batches_applied = ps_message_open(update, &body).batch;
    uint32_t id;
    for (ps_cells deltas; ps_model_next_row(downlink->rows, &body, &id, &deltas);) {
        ps_row row = ps_model_row(downlink->rows, id);
        if (downlink->uplink)
            ps_uplink_touch(downlink->uplink, id);
        if (is_optimized(downlink, row))
            downlink->outbox->flops += ps_optimizer_apply(downlink->optimizer, child, id, deltas);
        else
            row.kind->add(row, deltas);
        note_change(downlink, id, is_optimized(downlink, row) ? SEVERAL_WRITERS : child);
    }
}

static void apply_held(ps_downlink *downlink, int index)
{
    ps_child *child = &downlink->children[index];
    while (child->held.length && child->held_clock < downlink->clock) {
        g_autoptr(GBytes) update = g_queue_pop_head(&child->held);
        wire_reader body;
        child->held_clock = ps_message_open(update, &body).clock;
        apply(downlink, index, update);
    }
}

static void advance(ps_downlink *downlink)
{
    downlink->clock = PS_FINISHED;
    for (int i = 0; i < downlink->child_count; i++)
        downlink->clock = MIN(downlink->clock, downlink->children[i].clock);
    for (int i = 0; i < downlink->child_count; i++) {
        downlink->laggards += downlink->children[i].clock == downlink->clock;
        apply_held(downlink, i);
    }
    if (downlink->optimizer)
        downlink->outbox->flops += ps_optimizer_end_clock(downlink->optimizer);
    if (downlink->uplink) {
        downlink->uplink->own_lead = lead_of(downlink);
        ps_uplink_advance(downlink->uplink, downlink->clock);
    } else {
        announce(downlink, downlink->clock);
        answer_parked(downlink);
    }
}

static bool receive_update(ps_downlink *downlink, int index, GBytes *update)
{
    ps_child *child = &downlink->children[index];
    wire_reader body;
    ps_header header = ps_message_open(update, &body);
    ps_clock clock = header.clock;
    /* The additions are charged on arrival even if they are held, as a server that added at once would pay.
     */
    uint32_t id;
    for (ps_cells deltas; ps_model_next_row(downlink->rows, &body, &id, &deltas);)
        downlink->outbox->flops += deltas.count;
    if (body.broken || clock < child->clock)
        return false;

    if (ps_is_synchronous(downlink->config))
        g_queue_push_tail(&child->held, g_bytes_ref(update));
    else
        apply(downlink, index, update);
    bool was_laggard = child->clock == downlink->clock && clock > child->clock;
    child->clock = clock;
    /* A worker that has gone on to a barrier, or has finished, counts with its last clock. */
    if (clock / PS_ERA == downlink->clock / PS_ERA)
        downlink->furthest = MAX(downlink->furthest, clock + header.lead);
    if (was_laggard && --downlink->laggards == 0)
        advance(downlink);
    return true;
}

static bool receive_pull(ps_downlink *downlink, parked_read read, wire_reader ids)
{
    do {
        if (!ps_model_holds(downlink->rows, wire_get_u32(&ids)) || ids.broken)
            return false;
    } while (ids.left);
    if (!answer(downlink, read)) {
        g_bytes_ref(read.pull);
        g_array_append_val(downlink->parked, read);
    }
    return true;
}

bool ps_downlink_receive(ps_downlink *downlink, int rank, GBytes *message)
{
    int last = downlink->child_count - 1;
    int child =
        rank == downlink->children[last].address.rank ? last : rank - downlink->children->address.rank;
    if (child < 0 || child > last)
        return false;
    wire_reader body;
    if (ps_message_open(message, &body).kind == PS_UPDATE)
        return receive_update(downlink, child, message);
    return receive_pull(downlink, (parked_read){child, message}, body);
}

void ps_downlink_relay(ps_downlink *downlink, wire_reader body)
{
    uint32_t id;
    for (ps_cells value; ps_model_next_row(downlink->rows, &body, &id, &value);)
        note_change(downlink, id, SEVERAL_WRITERS);
    ps_clock announced = ps_uplink_announced(downlink->uplink);
    if (announced > downlink->announced)
        announce(downlink, announced);
    answer_parked(downlink);
}
