#include "training/checkpoint_format1.h"

#include "model/state.h"
#include "ps/tables/optimizer.h"

bool format1_read_curve(const training *run, wire_reader block, GArray *curve)
{
    struct {
        int64_t passes, samples;
        double objective, elapsed_s;
        net_tally tally;
    } stored;
    if (block.left % sizeof stored)
        return false;
    while (block.left) {
        wire_get(&block, &stored, sizeof stored);
        double rounds = ceil((double)stored.passes * training_rounds_per_pass(run) - 1e-6);
        training_point point = {.passes = stored.passes,
                                .rounds = (int64_t)CLAMP(rounds, 0, 1e18),
                                .samples = stored.samples,
                                .objective = stored.objective,
                                .elapsed_s = stored.elapsed_s,
                                .tally = stored.tally};
        training_clear_metrics(&point);
        g_array_append_val(curve, point);
    }
    return true;
}

/* Format 1 has a double for every cell, including those of features that no row has. */
static size_t stored_bytes(const training *run)
{
    return (run->layout.full_cells ? run->layout.full_count : run->layout.cells) * sizeof(double);
}

static void keep_vector(const training *run, gradlab_state *state, const char *name, double sign,
                        const void *stored)
{
    gradlab_tensor kept = gradlab_remember(state, name, run->tensors->model.kind, run->layout.cells);
    for (size_t cell = 0; stored && cell < kept.count; cell++) {
        double value;
        size_t place = run->layout.full_cells ? run->layout.full_cells[cell] : cell;
        memcpy(&value, (const char *)stored + place * sizeof value, sizeof value);
        gradlab_put(&kept, cell, sign * value);
    }
}

static gradlab_state *branch_of_optimizer(const training *run, gradlab_state *state, const char *name)
{
    gradlab_state *own = state_branch(state, name);
    *state_number(own, "steps") = (double)run->start->rounds;
    return state_branch(own, run->tensors->places->tensor.name);
}

static void keep_acceleration(const training *run, gradlab_state *state, wire_reader rest)
{
    if (rest.left != sizeof(double) + 2 * stored_bytes(run))
        return;
    gradlab_state *own = branch_of_optimizer(run, state, "optimizer");
    wire_get(&rest, state_number(own, "age"), sizeof(double));
    keep_vector(run, own, "last_model", 1, wire_take(&rest, stored_bytes(run)));
    keep_vector(run, own, "last_probe", 1, wire_take(&rest, stored_bytes(run)));
}

/* The count of messages, and a block of the rows that were withheld. */
static void keep_packer(const training *run, gradlab_state *state, wire_reader stored)
{
    const training_layout *layout = &run->layout;
    uint64_t messages;
    wire_get(&stored, &messages, sizeof messages);
    if (stored.broken || layout->table_count > 1 || layout->tables->kind == GRADLAB_SPARSE)
        return;
    g_autoptr(ps_model) rows = ps_model_new(layout->full_cells ? &layout->full_table : layout->tables, 1);
    if (!ps_model_read(rows, wire_get_block(&stored)))
        return;
    *state_number(state, "messages") = (double)messages;
    gradlab_tensor withheld = tensor_vector(rows->tables->storage, layout->tables->kind, 0);
    gradlab_tensor residual = gradlab_remember(state, "residual", withheld.kind,
                                               (size_t)layout->tables->rows * layout->tables->columns);
    for (size_t cell = 0; cell < (layout->full_cells ? layout->cells : residual.count); cell++)
        gradlab_put(&residual, cell,
                    gradlab_at(&withheld, layout->full_cells ? layout->full_cells[cell] : cell));
}

/* Under ps: a block of what the packer withheld, and the acceleration. Under gossip: a block with the
 * worker's model. Otherwise: blocks of the residual and of DiLoCo's velocity, which followed moves and not
 * gradients, and the acceleration. */
GBytes *format1_read_memory(const training *run, wire_reader block)
{
    g_autoptr(gradlab_state) state = state_new();
    wire_reader first = wire_get_block(&block);
    if (run->settings.roles.servers) {
        keep_packer(run, state_branch(state, "packer"), first);
    } else if (training_method(&run->settings)->own_models) {
        if (first.left == stored_bytes(run))
            keep_vector(run, state, "parameters", 1, first.next);
    } else {
        if (first.left == stored_bytes(run))
            keep_vector(run, state_branch(state, "exchange"), "residual", 1, first.next);
        wire_reader velocity = wire_get_block(&block);
        if (velocity.left == stored_bytes(run))
            keep_vector(run, branch_of_optimizer(run, state, "outer optimizer"), "velocity", -1,
                        velocity.next);
    }
    keep_acceleration(run, state, block);
    wire_writer written = {0};
    state_write(state, &written);
    return wire_finish(&written);
}

/* The block has each row's id and then, for each of its cells, a double for each of the rule's names. Only
 * models of one dense table could have a rule and a checkpoint. */
bool format1_read_servers(const training *run, wire_reader block, gradlab_state *state)
{
    static const char *const names[] = {"squares", "most_squares", PS_TOTALS};
    const training_layout *layout = &run->layout;
    const ps_table_spec *table = layout->tables, *stored = layout->full_cells ? &layout->full_table : table;
    size_t per_cell =
        ((const gradlab_optimizer *)run->servers.rule.member)->revises ? G_N_ELEMENTS(names) : 1;
    size_t cell_bytes = per_cell * sizeof(double),
           row_bytes = sizeof(uint32_t) + stored->columns * cell_bytes;
    if (block.left != stored->rows * row_bytes)
        return false;
    gradlab_state *own = state_branch(state, table->name);
    for (size_t i = 0; i < per_cell; i++) {
        gradlab_row_kind kind = g_str_equal(names[i], PS_TOTALS) ? GRADLAB_DOUBLES : table->kind;
        gradlab_tensor kept = gradlab_remember(own, names[i], kind, (size_t)table->rows * table->columns);
        for (size_t cell = 0; cell < (layout->full_cells ? layout->cells : kept.count); cell++) {
            size_t place = layout->full_cells ? layout->full_cells[cell] : cell;
            const uint8_t *row = block.next + place / stored->columns * row_bytes + sizeof(uint32_t);
            double value;
            memcpy(&value, row + place % stored->columns * cell_bytes + i * sizeof value, sizeof value);
            gradlab_put(&kept, cell, value);
        }
    }
    return true;
}
