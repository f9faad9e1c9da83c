#include "ps/machine.h"

#include "ps/tables/packed.h"

enum {
    FRAME_BYTES =
        1500, /* an early send waits until it could fill an Ethernet frame for each of its receivers */
    BUCKET_SENDS = 4, /* roles share the allowance, so the bucket holds a send for each */
};

static int relayed_count(const ps_config *config, int worker)
{
    int64_t first = (int64_t)config->fan_in * (worker + 1);
    return config->fan_in ? (int)CLAMP(config->workers - first, 0, config->fan_in) : 0;
}

/* Workers `first` onwards as their parent sees them, with room for one more. */
static ps_child *children_from(const ps_config *config, int first, int count)
{
    ps_child *children = g_new0(ps_child, count + 1);
    for (int i = 0; i < count; i++)
        children[i].address =
            (ps_address){first + i, relayed_count(config, first + i) ? PS_AGGREGATOR : PS_CLIENT};
    return children;
}

static void add_worker_roles(ps_machine *machine, int rank)
{
    const ps_config *config = machine->config;
    ps_uplink *top =
        config->fan_in && rank >= config->fan_in
            ? ps_uplink_new(config, &machine->outbox, (ps_address){rank / config->fan_in - 1, PS_AGGREGATOR},
                            1)
            : ps_uplink_new(config, &machine->outbox, (ps_address){ps_first_server_rank(config), PS_SERVER},
                            config->servers);
    machine->client = top;
    machine->answers = g_new0(GBytes *, config->servers);
    int relayed = relayed_count(config, rank);
    if (relayed) {
        ps_child *children = children_from(config, config->fan_in * (rank + 1), relayed);
        children[relayed].address = (ps_address){rank, PS_CLIENT};
        machine->aggregator = ps_downlink_new(config, &machine->outbox, top, 0, children, relayed + 1);
        machine->client = ps_uplink_new(config, &machine->outbox, (ps_address){rank, PS_AGGREGATOR}, 1);
    }
}

static void widen_bucket(ps_machine *machine, double quantum_s)
{
    ps_limiter *limiter = &machine->limiter;
    limiter->bucket_bytes = fmax(limiter->bucket_bytes, BUCKET_SENDS * fmax(machine->least_send_bytes,
                                                                            limiter->budget_Bps * quantum_s));
}

ps_machine *ps_machine_new(const ps_config *config, net *self)
{
    ps_machine *machine = g_new(ps_machine, 1);
    *machine = (ps_machine){
        .config = config,
        .net = self,
        .outbox = {.rank = self->rank, .messages = g_array_new(false, false, sizeof(ps_message))},
        .limiter = {.budget_Bps = config->budget_Bps}};
    int receivers = 1;
    if (self->rank < config->workers) {
        add_worker_roles(machine, self->rank);
        receivers = machine->aggregator ? machine->aggregator->child_count : machine->client->parent_count;
    }
    int shard = self->rank - ps_first_server_rank(config);
    if (shard >= 0 && shard < config->servers) {
        int count = ps_has_tree(config) ? config->fan_in : config->workers;
        machine->server =
            ps_downlink_new(config, &machine->outbox, NULL, shard, children_from(config, 0, count), count);
        machine->keys = kv_store_new(config, &machine->outbox);
        receivers = MAX(receivers, count);
    }
    machine->least_send_bytes = (double)FRAME_BYTES * receivers;
    widen_bucket(machine, config->quantum_s);
    return machine;
}

void ps_machine_free(ps_machine *machine)
{
    for (guint i = 0; i < machine->outbox.messages->len; i++)
        g_bytes_unref(g_array_index(machine->outbox.messages, ps_message, i).bytes);
    g_array_unref(machine->outbox.messages);
    for (int i = 0; machine->answers && i < machine->config->servers; i++)
        g_bytes_unref(machine->answers[i]);
    g_free(machine->answers);
    ps_uplink *relay = machine->aggregator ? machine->aggregator->uplink : NULL;
    g_clear_pointer(&machine->aggregator, ps_downlink_free);
    g_clear_pointer(&relay, ps_uplink_free);
    g_clear_pointer(&machine->client, ps_uplink_free);
    g_clear_pointer(&machine->server, ps_downlink_free);
    g_clear_pointer(&machine->keys, kv_store_free);
    g_free(machine);
}

static bool server_receive(ps_machine *machine, int rank, ps_header header, GBytes *message)
{
    ps_clock before = machine->server->clock;
    if (header.kind == PS_REQUEST)
        return kv_store_receive(machine->keys, rank, message, before);
    if (header.kind > PS_PULL || !ps_downlink_receive(machine->server, rank, message))
        return false;
    if (machine->server->clock > before) {
        kv_store_advance(machine->keys, machine->server->clock);
        if (machine->on_clock)
            machine->on_clock(machine, machine->context);
    }
    return true;
}

static bool take_answer(ps_machine *machine, int rank, GBytes *message)
{
    int server = rank - ps_first_server_rank(machine->config);
    bool has_pairs = g_bytes_get_size(message) > sizeof(ps_header);
    if (server < 0 || server >= machine->config->servers || (has_pairs && machine->answers[server]))
        return false;
    if (has_pairs)
        machine->answers[server] = g_bytes_ref(message);
    machine->answers_awaited--;
    return true;
}

bool ps_machine_receive(ps_machine *machine, int rank, GBytes *message)
{
    wire_reader body;
    ps_header header = ps_message_open(message, &body);
    bool has_rows = header.kind >= PS_REPLY && header.kind <= PS_ANNOUNCE;
    if (body.broken)
        return false;
    if (header.kind == PS_PACKED) {
        g_autoptr(GBytes) update = ps_unpack(machine->config, message, &machine->outbox.flops);
        return update && ps_machine_receive(machine, rank, update);
    }
    if (header.role == PS_SERVER && machine->server)
        return server_receive(machine, rank, header, message);
    if (header.role == PS_CLIENT && machine->client)
        return has_rows ? ps_uplink_receive(machine->client, rank, header, body)
                        : header.kind == PS_ANSWER && take_answer(machine, rank, message);
    if (header.role != PS_AGGREGATOR || !machine->aggregator)
        return false;
    if (!has_rows)
        return header.kind <= PS_PULL && ps_downlink_receive(machine->aggregator, rank, message);
    if (!ps_uplink_receive(machine->aggregator->uplink, rank, header, body))
        return false;
    ps_downlink_relay(machine->aggregator, body);
    return true;
}

static void consume(ps_machine *machine, int rank, GBytes *message)
{
    if (!ps_machine_receive(machine, rank, message))
        g_error("rank %d got a malformed message from rank %d", machine->net->rank, rank);
    g_bytes_unref(message);
}

static void handle(ps_machine *machine, net_event event)
{
    if (event.kind == NET_RECEIVED)
        consume(machine, event.peer, event.message);
    else if (event.kind == NET_SENT)
        machine->delivered_bytes += event.size_bytes;
}

void ps_machine_flush(ps_machine *machine)
{
    ps_outbox *outbox = &machine->outbox;
    /* A message between this machine's roles may post more, and add to the bill that the next one waits for.
     */
    for (guint i = 0;; i++) {
        if (outbox->flops > 0)
            net_compute(machine->net, outbox->flops);
        outbox->flops = 0;
        if (i == outbox->messages->len)
            break;
        ps_message message = g_array_index(outbox->messages, ps_message, i);
        size_t size_bytes = ps_wire_bytes(machine->config, message.bytes);
        if (message.rank == outbox->rank) {
            consume(machine, message.rank, message.bytes);
            continue;
        }
        if (machine->config->budget_Bps > 0)
            ps_limiter_spend(&machine->limiter, net_now(machine->net), (double)size_bytes);
        machine->sent_bytes += size_bytes;
        net_send(machine->net, message.rank, message.bytes, size_bytes);
    }
    g_array_set_size(outbox->messages, 0);
}

/* The roles with something to send early. */
typedef struct {
    ps_uplink *up[2];
    ps_downlink *down[2];
    int ups, downs;
} senders;

static senders find_senders(const ps_machine *machine, bool with_worker)
{
    senders found = {0};
    /* Sending into a network that does not keep up would only put later, fresher rows behind these. */
    double under_way_bytes = (double)(machine->sent_bytes - machine->delivered_bytes);
    if (machine->config->budget_Bps == 0 ||
        under_way_bytes >
            machine->limiter.bucket_bytes + 2 * machine->config->budget_Bps * machine->config->latency_s)
        return found;
    ps_uplink *up[] = {with_worker ? machine->client : NULL,
                       machine->aggregator ? machine->aggregator->uplink : NULL};
    ps_downlink *down[] = {machine->aggregator, machine->server};
    for (int i = 0; i < 2; i++) {
        if (up[i] && !ps_backlog_is_empty(&up[i]->pending))
            found.up[found.ups++] = up[i];
        if (down[i] && !ps_backlog_is_empty(&down[i]->changed))
            found.down[found.downs++] = down[i];
    }
    return found;
}

static void send_early(ps_machine *machine, senders found)
{
    double now_s = net_now(machine->net), allowance_bytes = ps_limiter_allowance(&machine->limiter, now_s);
    int left = found.ups + found.downs;
    for (int i = 0; i < found.ups; i++)
        allowance_bytes -= ps_uplink_send_early(found.up[i], allowance_bytes / left--);
    for (int i = 0; i < found.downs; i++)
        allowance_bytes -= ps_downlink_send_early(found.down[i], allowance_bytes / left--);
    machine->next_early_s = now_s + machine->config->quantum_s;
    ps_machine_flush(machine);
}

static double early_send_time(const ps_machine *machine, senders found)
{
    return found.ups + found.downs ? ps_limiter_ready_s(&machine->limiter, machine->least_send_bytes)
                                   : INFINITY;
}

void ps_machine_settle(ps_machine *machine, double flops)
{
    if (flops > 0) {
        double start_s = net_now(machine->net);
        net_compute(machine->net, flops);
        widen_bucket(machine, net_now(machine->net) - start_s);
    }
    for (net_event event; (event = net_next(machine->net, 0)).kind <= NET_SENT;)
        handle(machine, event);
    ps_machine_flush(machine);
    senders found = find_senders(machine, true);
    if (net_now(machine->net) >= early_send_time(machine, found))
        send_early(machine, found);
}

bool ps_machine_wait(ps_machine *machine)
{
    senders found = find_senders(machine, false);
    double deadline_s = fmax(early_send_time(machine, found), machine->next_early_s);
    /* A due send goes first, or a steady stream of arrivals would starve it. */
    net_event event = net_now(machine->net) >= deadline_s ? (net_event){.kind = NET_TIMEOUT}
                                                          : net_next(machine->net, deadline_s);
    if (event.kind == NET_TIMEOUT)
        send_early(machine, found);
    handle(machine, event);
    ps_machine_flush(machine);
    return !machine->net->halted;
}

static bool is_busy(const ps_downlink *role)
{
    return role && role->clock != PS_FINISHED;
}

void ps_machine_serve(ps_machine *machine)
{
    ps_machine_flush(machine);
    while ((is_busy(machine->aggregator) || is_busy(machine->server)) && ps_machine_wait(machine))
        ;
}
