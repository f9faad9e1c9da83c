/* The body of a packed message is its index among the sender's, a count of rows, their ids and an encoding.
 */
#include "ps/tables/packing.h"

#include "codecs/message.h"

struct ps_packer {
    uint64_t packed; /* messages so far */
    ps_model *withheld;
};

ps_packer *ps_packer_new(const ps_config *config)
{
    if (!compression_encodes(&config->compression))
        return NULL;
    return g_memdup2(&(ps_packer){0, ps_model_like(config->initial, 0, 1)}, sizeof(ps_packer));
}

void ps_packer_free(ps_packer *packer)
{
    ps_model_free(packer->withheld);
    g_free(packer);
}

void ps_packer_save(const ps_packer *packer, wire_writer *memory)
{
    size_t begun = wire_begin_block(memory);
    if (packer) {
        wire_put(memory, &packer->packed, sizeof packer->packed);
        ps_model_put_block(memory, packer->withheld);
    }
    wire_end_block(memory, begun);
}

void ps_packer_load(ps_packer *packer, wire_reader memory)
{
    if (!packer)
        return;
    wire_get(&memory, &packer->packed, sizeof packer->packed);
    ps_model_read(packer->withheld, wire_get_block(&memory));
}

void ps_packer_release(ps_uplink *uplink, uint32_t id)
{
    ps_row residual = ps_model_row(uplink->packer->withheld, id);
    if (uplink->config->compression.feedback != FEEDBACK_RESET)
        return;
    residual.kind->add(ps_model_row(uplink->rows, id), ps_row_cells(residual));
    memset(residual.storage, 0, residual.columns * residual.kind->cell_bytes);
    uplink->outbox->flops += residual.columns;
}

static coding coding_of(const ps_config *config, size_t cells, int sender, uint64_t index)
{
    coding code = {&config->compression, tensor_vector(NULL, config->initial->tables->spec.kind, cells)};
    coding_seed(&code, config->seed, sender, index);
    return code;
}

/* The coding that is paid for. */
static coding billed(const ps_config *config, size_t cells)
{
    coding code = coding_of(config, cells, 0, 0);
    if (config->stand_in_cells)
        code.tensor = tensor_vector(NULL, GRADLAB_FLOATS, cells * config->stand_in_cells);
    return code;
}

typedef struct {
    uint64_t index;
    wire_reader ids;
    size_t cells;
    wire_reader encoding;
} packed_body;

/* Without cells if it is malformed. */
static packed_body open_body(const ps_config *config, wire_reader body)
{
    packed_body parts = {0};
    wire_get(&body, &parts.index, sizeof parts.index);
    parts.ids.left = wire_get_u32(&body) * sizeof(uint32_t);
    parts.ids.next = wire_take(&body, parts.ids.left);
    if (body.broken || config->initial->tables->kind->sparse ||
        parts.ids.left / sizeof(uint32_t) > config->initial->rows)
        return (packed_body){0};
    for (wire_reader ids = parts.ids; ids.left;) {
        uint32_t id = wire_get_u32(&ids);
        if (id >= config->initial->rows ||
            ps_model_table_of(config->initial, id)->kind != config->initial->tables->kind)
            return (packed_body){0};
        parts.cells += ps_model_table_of(config->initial, id)->spec.columns;
    }
    parts.encoding = body;
    return parts;
}

GBytes *ps_unpack(const ps_config *config, GBytes *message, double *flops)
{
    wire_reader body;
    ps_header header = ps_message_open(message, &body);
    packed_body parts = open_body(config, body);
    if (!parts.cells || !compression_encodes(&config->compression))
        return NULL;
    coding code = coding_of(config, parts.cells, 0, parts.index), bill = billed(config, parts.cells);
    if (parts.encoding.left != message_part_bytes(&code))
        return NULL;
    const ps_kind *kind = config->initial->tables->kind;
    g_autofree char *values = g_malloc0_n(parts.cells, kind->cell_bytes);
    message_part_add(&code, parts.encoding.next, NULL, 1, values);
    *flops += message_part_add_flops(&bill);

    wire_writer plain = {0};
    header.kind = PS_UPDATE;
    wire_put(&plain, &header, sizeof header);
    for (char *next = values; parts.ids.left;) {
        uint32_t id = wire_get_u32(&parts.ids),
                 columns = ps_model_table_of(config->initial, id)->spec.columns;
        ps_row_write(&plain, id, (ps_row){kind, next, columns});
        next += columns * kind->cell_bytes;
    }
    return wire_finish(&plain);
}

/* Leaves each row as the parent will have it, and withholds the rest. What error reset withholds will pass
 * through the row again, so it loses the weight that it was given. */
static void keep_decoded(ps_uplink *uplink, GBytes *decoded, const char *residuals)
{
    wire_reader rows;
    ps_message_open(decoded, &rows);
    uint32_t id;
    for (ps_cells deltas; ps_model_next_row(uplink->rows, &rows, &id, &deltas);) {
        ps_row row = ps_model_row(uplink->rows, id);
        ps_row_assign(row, ps_row_cells(ps_model_row(uplink->base, id)));
        row.kind->add(row, deltas);
        if (!residuals)
            continue;
        double weight =
            uplink->config->compression.feedback == FEEDBACK_RESET ? ps_uplink_weight(uplink, id) : 1;
        GRADLAB_WITH_REAL(uplink->rows->tables->spec.kind, {
            real *withheld = ps_model_row(uplink->packer->withheld, id).storage;
            for (uint32_t i = 0; i < deltas.count; i++)
                withheld[i] = weight > 0 ? ((const real *)residuals)[i] / (real)weight : 0;
        });
        residuals += deltas.count * row.kind->cell_bytes;
    }
}

GBytes *ps_packer_post(ps_uplink *uplink, ps_parent *parent, ps_header header)
{
    const ps_config *config = uplink->config;
    size_t cell_bytes = config->initial->tables->kind->cell_bytes;
    g_autoptr(GBytes) draft = wire_finish(&parent->updates);
    g_autofree char *values = g_malloc(g_bytes_get_size(draft));
    g_autofree char *residuals =
        config->compression.feedback == FEEDBACK_NONE ? NULL : g_malloc(g_bytes_get_size(draft));
    g_auto(wire_writer) ids = {0};
    wire_reader rows;
    ps_message_open(draft, &rows);
    size_t cells = 0;
    uint32_t id;
    for (ps_cells deltas; ps_model_next_row(uplink->rows, &rows, &id, &deltas); cells += deltas.count) {
        wire_put_u32(&ids, id);
        memcpy(values + cells * cell_bytes, deltas.data, deltas.count * cell_bytes);
        if (residuals)
            memcpy(residuals + cells * cell_bytes, ps_model_row(uplink->packer->withheld, id).storage,
                   deltas.count * cell_bytes);
    }

    uint64_t index = uplink->packer->packed++;
    coding code = coding_of(config, cells, uplink->outbox->rank, index), bill = billed(config, cells);
    wire_writer *packed = ps_draft(&parent->updates);
    wire_put(packed, &index, sizeof index);
    wire_put_u32(packed, ids.size / sizeof id);
    wire_put(packed, ids.data, ids.size);
    message_part_write(&code, values, residuals, packed);
    /* The one decoding below would serve the feedback too. */
    uplink->outbox->flops +=
        message_part_write_flops(&bill) - (residuals ? message_part_add_flops(&bill) : 0);
    header.kind = PS_PACKED;
    GBytes *decoded =
        ps_unpack(config, ps_post(uplink->outbox, packed, parent->address, header), &uplink->outbox->flops);
    keep_decoded(uplink, decoded, residuals);
    return decoded;
}

double ps_packed_share(const ps_config *config)
{
    const ps_table *table = config->initial->tables;
    coding code = coding_of(config, (size_t)table->spec.rows * table->spec.columns, 0, 0);
    double id_bytes = (double)table->spec.rows * sizeof(uint32_t);
    return (id_bytes + (double)message_part_bytes(&code)) /
           (id_bytes + (double)(code.tensor.count * table->kind->cell_bytes));
}

uint64_t ps_wire_bytes(const ps_config *config, GBytes *message)
{
    uint64_t size_bytes = g_bytes_get_size(message), present_bytes = 0, billed_bytes = 0;
    if (!config->stand_in_cells)
        return size_bytes;
    wire_reader body;
    ps_message_kind kind = ps_message_open(message, &body).kind;
    if (kind == PS_PACKED) {
        packed_body parts = open_body(config, body);
        coding bill = billed(config, parts.cells);
        present_bytes = parts.encoding.left;
        billed_bytes = message_part_bytes(&bill);
    } else if (kind != PS_PULL) {
        uint32_t id;
        for (ps_cells cells; ps_model_next_row(config->initial, &body, &id, &cells);) {
            present_bytes += cells.count * ps_model_table_of(config->initial, id)->kind->cell_bytes;
            billed_bytes += cells.count * config->stand_in_cells * sizeof(float);
        }
    }
    return size_bytes + MAX(billed_bytes, present_bytes) - present_bytes;
}
