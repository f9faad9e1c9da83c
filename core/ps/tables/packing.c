#include "ps/tables/packing.h"

#include "codecs/feedback.h"
#include "model/state.h"
#include "support/simd.h"

struct ps_packer {
    const ps_config *config;
    ps_packing packing;
    gradlab_state *state;
    gradlab_tensor residual; /* of all rows in turn; without cells where there is no feedback */
    double *messages;        /* so far */
    wire_writer tensors;     /* by tensors: this clock's encoding */
};

/* Of all rows before this one, which may be the one after the last. */
static size_t cells_before(const ps_model *model, uint32_t id)
{
    size_t cells = 0;
    for (const ps_table *table = model->tables; table <= ps_model_table_of(model, id); table++)
        cells += (size_t)MIN(table->spec.rows, id - table->first_id) * table->spec.columns;
    return cells;
}

ps_packer *ps_packer_new(const ps_config *config, gradlab_state *state)
{
    if (!compression_encodes(&config->compression))
        return NULL;
    ps_packer *packer = g_memdup2(&(ps_packer){config, ps_packing_of(config), state}, sizeof(ps_packer));
    const ps_model *model = config->initial;
    size_t cells =
        packer->packing == PS_PACK_BY_TENSOR ? config->tensors->cells : cells_before(model, model->rows);
    gradlab_tensor like = tensor_vector(NULL, model->tables->spec.kind, cells);
    packer->residual = feedback_memory(&config->compression, packer->state, &like);
    packer->messages = state_number(packer->state, "messages");
    return packer;
}

void ps_packer_free(ps_packer *packer)
{
    wire_writer_clear(&packer->tensors);
    g_free(packer);
}

/* The tensors may end before the table does. */
static gradlab_tensor residual_of(const ps_packer *packer, uint32_t id)
{
    const ps_model *model = packer->config->initial;
    size_t first = MIN(cells_before(model, id), packer->residual.count);
    return tensor_slice(&packer->residual, first,
                        MIN(ps_model_table_of(model, id)->spec.columns, packer->residual.count - first));
}

void ps_packer_release(ps_uplink *uplink, uint32_t id)
{
    gradlab_tensor residual = residual_of(uplink->packer, id);
    /* Unscaled, it takes an addition per cell and no product. */
    uplink->outbox->flops +=
        feedback_release(&uplink->config->compression, &residual, 1, ps_model_row(uplink->rows, id).storage) /
        2;
}

/* The encoding of a tensor may change any of its cells. */
void ps_packer_open_clock(ps_uplink *uplink)
{
    uplink->packer->tensors.size = 0;
    if (uplink->packer->packing == PS_PACK_BY_TENSOR && !ps_backlog_is_empty(&uplink->pending))
        for (uint32_t id = 0; id < uplink->rows->rows; id++)
            ps_uplink_touch(uplink, id);
}

static wire_reader rows_of_draft(const wire_writer *draft)
{
    return draft->size ? (wire_reader){draft->data + sizeof(ps_header), draft->size - sizeof(ps_header)}
                       : (wire_reader){0};
}

void ps_packer_close_clock(ps_uplink *uplink)
{
    ps_packer *packer = uplink->packer;
    if (packer->packing != PS_PACK_BY_TENSOR)
        return;
    g_autoptr(ps_model) update = ps_model_like(uplink->rows, 0, 1);
    size_t drafted_bytes = 0;
    for (int i = 0; i < uplink->parent_count; i++) {
        ps_model_read(update, rows_of_draft(&uplink->parents[i].updates));
        drafted_bytes += uplink->parents[i].updates.size;
    }
    if (!drafted_bytes)
        return;
    message_format format = ps_tensor_format(uplink->config);
    uplink->outbox->flops +=
        message_write(&format, packer->state, uplink->outbox->rank, (uint64_t)++ * packer->messages,
                      update->tables->storage, &packer->tensors);
    for (int i = 0; i < uplink->parent_count; i++)
        ps_draft(&uplink->parents[i].updates);
}

static void begin_body(wire_writer *packed, ps_packed_rows rows)
{
    wire_put(ps_draft(packed), &rows.index, sizeof rows.index);
    wire_put_u32(packed, rows.count);
    wire_put(packed, rows.ids, rows.count * sizeof *rows.ids);
}

/* Returns the flops. A decoding is left out of them, since the one that the sender makes of its message would
 * serve the feedback too. */
static double write_part(ps_packer *packer, coding code, uint32_t first_id, void *values, void *residuals,
                         wire_writer *packed)
{
    const ps_table *table = ps_model_table_of(packer->config->initial, first_id);
    coding_attach(&code, packer->state, table->spec.name);
    if (code.state)
        state_select_row(code.state, first_id - table->first_id, table->spec.rows);
    message_part_write(&code, values, residuals, packed);
    coding bill = ps_billed(packer->config, code);
    return message_part_write_flops(&bill) - (residuals ? message_part_add_flops(&bill) : 0);
}

static void pack_rows(ps_uplink *uplink, wire_writer *updates)
{
    ps_packer *packer = uplink->packer;
    size_t cell_bytes = gradlab_cell_bytes(packer->residual.kind);
    g_auto(wire_writer) ids = {0}, values = {0}, residuals = {0};
    wire_reserve(&values, updates->size);
    if (packer->residual.cells)
        wire_reserve(&residuals, updates->size);
    wire_reader draft = rows_of_draft(updates);
    uint32_t id;
    for (ps_cells deltas; ps_model_next_row(uplink->rows, &draft, &id, &deltas);) {
        wire_put_u32(&ids, id);
        wire_put(&values, deltas.data, deltas.count * cell_bytes);
        if (packer->residual.cells)
            wire_put(&residuals, residual_of(packer, id).cells, deltas.count * cell_bytes);
    }
    wire_writer_clear(updates);
    ps_packed_rows rows = {(uint64_t)(*packer->messages)++, (const uint32_t *)ids.data, ids.size / sizeof id};
    begin_body(updates, rows);
    for (size_t part = 0, at = 0; ids.data && part < ps_packed_parts(uplink->config, rows); part++) {
        coding code = ps_packed_part(uplink->config, rows, part, uplink->outbox->rank);
        uplink->outbox->flops += write_part(packer, code, rows.ids[part], values.data + at,
                                            residuals.data ? residuals.data + at : NULL, updates);
        at += code.tensor.count * cell_bytes;
    }
    wire_reader left = {residuals.data, residuals.size};
    for (uint32_t i = 0; left.left && i < rows.count; i++) {
        gradlab_tensor kept = residual_of(packer, rows.ids[i]);
        wire_get(&left, kept.cells, kept.count * cell_bytes);
    }
}

static void pack_tensors(const ps_uplink *uplink, ps_parent *parent)
{
    const uint32_t share[] = {parent - uplink->parents, uplink->parent_count};
    wire_writer_clear(&parent->updates);
    begin_body(&parent->updates,
               (ps_packed_rows){(uint64_t)*uplink->packer->messages, share, G_N_ELEMENTS(share)});
    wire_put(&parent->updates, uplink->packer->tensors.data, uplink->packer->tensors.size);
}

/* Leaves each row as the parent will have it. What error reset withholds will pass through the row again, so
 * it loses the weight that it was given. */
KERNEL static void keep_decoded(ps_uplink *uplink, GBytes *decoded)
{
    wire_reader rows;
    ps_message_open(decoded, &rows);
    uint32_t id;
    for (ps_cells deltas; ps_model_next_row(uplink->rows, &rows, &id, &deltas);) {
        ps_row row = ps_model_row(uplink->rows, id);
        ps_row_assign(row, ps_row_cells(ps_model_row(uplink->base, id)));
        row.kind->add(row, deltas);
        double weight = ps_uplink_weight(uplink, id);
        if (uplink->config->compression.feedback != FEEDBACK_RESET || weight == 1)
            continue;
        gradlab_tensor residual = residual_of(uplink->packer, id);
        GRADLAB_WITH_REAL(residual.kind, {
            real *cells = residual.cells;
            for (size_t i = 0; i < residual.count; i++)
                cells[i] = weight > 0 ? cells[i] / (real)weight : 0;
        });
    }
}

GBytes *ps_packer_post(ps_uplink *uplink, ps_parent *parent, ps_header header)
{
    if (uplink->packer->packing == PS_PACK_BY_TENSOR)
        pack_tensors(uplink, parent);
    else
        pack_rows(uplink, &parent->updates);
    header.kind = PS_PACKED;
    GBytes *decoded =
        ps_unpack(uplink->config, ps_post(uplink->outbox, &parent->updates, parent->address, header),
                  &uplink->outbox->flops);
    keep_decoded(uplink, decoded);
    return decoded;
}
