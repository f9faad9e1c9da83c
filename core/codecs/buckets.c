#include "codecs/buckets.h"

#include "codecs/feedback.h"
#include "codecs/message.h"

/* The backward flops of those cells, each tensor's being spread evenly over its own. */
static double backward_flops_of(const tensor_list *tensors, size_t first, size_t end)
{
    double flops = 0;
    for (const tensor_place *place = tensors->places; place < tensors->places + tensors->count; place++) {
        size_t from = MAX(first, place->first_cell), to = MIN(end, place->first_cell + place->tensor.count);
        if (from < to)
            flops += place->backward_flops * (double)(to - from) / (double)place->tensor.count;
    }
    return flops;
}

static gradlab_tensor whole_of(const exchange_request *request)
{
    return request->stand_in_cells ? tensor_vector(NULL, GRADLAB_FLOATS, request->stand_in_cells)
                                   : tensor_list_whole(request->tensors, NULL);
}

static bool has_layers(const exchange_request *request)
{
    return !request->stand_in_cells && request->tensors->count > 1 &&
           tensor_list_backward_flops(request->tensors) > 0;
}

/* The last bucket is padded, so that all of them have one collective. */
static void cut_evenly(exchange_plan *self, size_t wanted)
{
    gradlab_tensor whole = whole_of(&self->request);
    size_t cells = (whole.count + wanted - 1) / wanted;
    self->part_count = self->bucket_count = (int)((whole.count + cells - 1) / cells);
    self->parts = g_new(bucket_part, self->part_count);
    self->buckets = g_new(bucket, self->bucket_count);
    for (int i = 0; i < self->part_count; i++) {
        size_t first = i * cells, end = first + cells;
        self->parts[i] = (bucket_part){
            {&self->request.how, tensor_vector(NULL, whole.kind, cells), end - MIN(end, whole.count)}, first};
        double flops = has_layers(&self->request) ? backward_flops_of(self->request.tensors, first, end) : 1;
        self->buckets[self->bucket_count - 1 - i] = (bucket){&self->parts[i], 1, flops};
    }
}

/* A tensor joins the even share of the cells in which its middle lies. */
static void cut_between_tensors(exchange_plan *self, size_t wanted)
{
    const tensor_list *tensors = self->request.tensors;
    self->part_count = tensors->count;
    self->parts = g_new(bucket_part, tensors->count);
    self->buckets = g_new0(bucket, tensors->count);
    size_t last_share = SIZE_MAX;
    for (int i = tensors->count - 1; i >= 0; i--) {
        const tensor_place *place = &tensors->places[i];
        self->parts[i] = (bucket_part){{&self->request.how, place->tensor}, place->first_cell};
        size_t share = (place->first_cell + place->tensor.count / 2) * wanted / tensors->cells;
        self->bucket_count += share != last_share;
        last_share = share;
        bucket *current = &self->buckets[self->bucket_count - 1];
        current->parts = &self->parts[i];
        current->part_count++;
        current->backward_flops +=
            has_layers(&self->request) ? place->backward_flops : (double)place->tensor.count;
    }
}

static collective_plan plan_collective(const exchange_request *request, const gradlab_reduction *summation,
                                       size_t size_bytes, double sum_flops)
{
    const collective_op *op = summation ? &collective_allreduce : &collective_allgather;
    collective_request wanted = request->cluster;
    wanted.reduction = summation;
    wanted.count = summation ? size_bytes / summation->element_bytes : size_bytes;
    if (summation && size_bytes && !request->stand_in_cells && request->buckets <= 1)
        wanted.flops_per_element = sum_flops / (double)wanted.count;
    const void *named = request->algorithm;
    if (named && !summation)
        named = family_find(op->algorithms, request->algorithm->name, NULL);
    g_autoptr(GError) error = NULL;
    collective_plan plan;
    if (!collective_plan_with(&plan, op, named, &wanted, &error))
        misuse_by("codec", compression_codec(&request->how)->about.name, "cannot be exchanged: %s",
                  error->message);
    return plan;
}

static bucket_phase plan_phase(const exchange_plan *self, const bucket *sent, int phase)
{
    const gradlab_reduction *summation = coding_summation(&sent->parts->code, phase);
    bool is_last = phase == self->phase_count - 1;
    bucket_phase planned = {0};
    size_t size_bytes = 0;
    for (const bucket_part *part = sent->parts; part < sent->parts + sent->part_count; part++) {
        if (coding_summation(&part->code, phase) != summation)
            misuse_by("codec", compression_codec(&self->request.how)->about.name,
                      "needs a `summation` that returns the same reduction for every tensor");
        gradlab_coding_cost cost = coding_cost(&part->code, phase);
        size_bytes += coding_bytes(&part->code, phase);
        planned.sum_flops += summation ? cost.sum_flops : 0;
        planned.encode_flops += cost.encode_flops + (is_last ? feedback_flops(&part->code) : 0);
        planned.decode_flops +=
            is_last ? feedback_add_flops(&part->code, summation ? 1 : self->request.cluster.machines)
                    : cost.decode_flops;
    }
    if (size_bytes || is_last)
        planned.collective = plan_collective(&self->request, summation, size_bytes, planned.sum_flops);
    return planned;
}

exchange_plan *exchange_plan_new(const exchange_request *request)
{
    exchange_plan *self = g_new(exchange_plan, 1);
    const gradlab_codec *codec = compression_codec(&request->how);
    *self = (exchange_plan){*request, .phase_count = MAX(codec->phases, 1), .collectives = g_ptr_array_new()};
    compression_resolve(&self->request.how, FEEDBACK_CLASSIC);
    bool even = codec->takes_any_cells || request->stand_in_cells;
    (even ? cut_evenly : cut_between_tensors)(self, MAX(request->buckets, 1));
    for (bucket *each = self->buckets; each < self->buckets + self->bucket_count; each++) {
        self->backward_flops += each->backward_flops;
        each->phases = g_new(bucket_phase, self->phase_count);
        for (int phase = 0; phase < self->phase_count; phase++) {
            each->phases[phase] =
                even && each > self->buckets ? self->buckets->phases[phase] : plan_phase(self, each, phase);
            collective_plan *collective = &each->phases[phase].collective;
            self->buffer_bytes = MAX(self->buffer_bytes, collective->buffer_bytes);
            if (collective->algorithm)
                g_ptr_array_add(self->collectives, collective);
        }
    }
    return self;
}

void exchange_plan_free(exchange_plan *self)
{
    for (int i = 0; i < self->bucket_count; i++)
        g_free(self->buckets[i].phases);
    g_ptr_array_unref(self->collectives);
    g_free(self->buckets);
    g_free(self->parts);
    g_free(self);
}

int exchange_plan_count(const exchange_plan *self)
{
    return (int)self->collectives->len;
}

const collective_plan *exchange_plan_collective(const exchange_plan *self, int index)
{
    return self->collectives->pdata[index];
}

double exchange_memory_bytes(const exchange_request *request)
{
    if (request->stand_in_cells)
        return 0;
    message_format format = {request->how, request->tensors};
    compression_resolve(&format.how, FEEDBACK_CLASSIC);
    int memories = (format.how.feedback != FEEDBACK_NONE) + (format.how.feedback == FEEDBACK_EF21);
    /* An allreduce takes in what it adds beside its buffer, which without a codec is the caller's. */
    int buffers = compression_codec(&format.how)->summation ? 1 + compression_encodes(&format.how)
                                                            : request->cluster.machines;
    return memories * (double)tensor_list_bytes(request->tensors) +
           buffers * (double)message_wire_bytes(&format) / MAX(request->buckets, 1);
}
