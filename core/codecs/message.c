#include "codecs/message.h"

#include "codecs/feedback.h"
#include "model/state.h"
#include "support/random.h"

#include <math.h>

size_t message_part_bytes(const coding *code)
{
    size_t size_bytes = 0;
    for (int phase = 0; phase <= coding_last_phase(code); phase++)
        size_bytes += coding_bytes(code, phase);
    return size_bytes;
}

void message_part_write(const coding *code, void *update, void *memory, wire_writer *message)
{
    const void *cells = feedback_begin(code, update, memory);
    uint8_t *encoded = NULL;
    for (int phase = 0; phase <= coding_last_phase(code); phase++) {
        size_t size_bytes = coding_bytes(code, phase);
        encoded = wire_reserve(message, size_bytes);
        message->size += size_bytes;
        coding_encode(code, phase, cells, encoded);
        coding_receive(code, phase, encoded);
    }
    feedback_end(code, encoded, memory);
}

/* Both ends take in the phases before the last. */
static double early_decode_flops(const coding *code)
{
    double flops = 0;
    for (int phase = 0; phase < coding_last_phase(code); phase++)
        flops += coding_cost(code, phase).decode_flops;
    return flops;
}

double message_part_write_flops(const coding *code)
{
    double flops = early_decode_flops(code) + feedback_flops(code);
    for (int phase = 0; phase <= coding_last_phase(code); phase++)
        flops += coding_cost(code, phase).encode_flops;
    return flops;
}

void message_part_add(const coding *code, const uint8_t *encoded, void *receiver_memory, double weight,
                      void *sum)
{
    g_autoptr(gradlab_state) passing = compression_codec(code->how)->takes_any_cells ? NULL : state_new();
    coding own = *code;
    own.state = passing;
    for (int phase = 0; phase < coding_last_phase(code); encoded += coding_bytes(code, phase++))
        coding_receive(&own, phase, encoded);
    coding_receive(&own, coding_last_phase(code), encoded);
    feedback_add(&own, (encodings){encoded, 1}, receiver_memory, weight, sum);
}

double message_part_add_flops(const coding *code)
{
    return early_decode_flops(code) + feedback_add_flops(code, 1);
}

static bool goes_by_tensors(const message_format *format)
{
    return !format->stand_in_cells && !compression_codec(&format->how)->takes_any_cells;
}

static int part_count(const message_format *format)
{
    return goes_by_tensors(format) ? format->tensors->count : 1;
}

static coding part_of(const message_format *format, int part, int sender, uint64_t index)
{
    coding code = {&format->how, goes_by_tensors(format) ? format->tensors->places[part].tensor
                                 : format->stand_in_cells
                                     ? tensor_vector(NULL, GRADLAB_FLOATS, format->stand_in_cells)
                                     : tensor_list_whole(format->tensors, NULL)};
    coding_seed(&code, format->seed, sender, index * part_count(format) + part);
    return code;
}

static void *cells_of(const message_format *format, int part, void *cells)
{
    return tensor_list_view(format->tensors, part, cells).cells;
}

size_t message_wire_bytes(const message_format *format)
{
    size_t size_bytes = 0;
    for (int part = 0; part < part_count(format); part++) {
        coding code = part_of(format, part, 0, 0);
        size_bytes += message_part_bytes(&code);
    }
    return size_bytes;
}

double message_write(const message_format *format, gradlab_state *state, int sender, uint64_t index,
                     void *update, wire_writer *message)
{
    gradlab_tensor whole = tensor_list_whole(format->tensors, NULL);
    void *memory = feedback_memory(&format->how, state, &whole).cells;
    double flops = 0;
    for (int part = 0; part < part_count(format); part++) {
        coding code = part_of(format, part, sender, index);
        flops += message_part_write_flops(&code);
        if (format->stand_in_cells)
            continue;
        coding_attach(&code, state, code.tensor.name);
        message_part_write(&code, cells_of(format, part, update), cells_of(format, part, memory), message);
    }
    return flops;
}

double message_release(const message_format *format, gradlab_state *state, double scale, void *parameters)
{
    gradlab_tensor whole = tensor_list_whole(format->tensors, NULL);
    gradlab_tensor memory = feedback_memory(&format->how, state, &whole);
    return feedback_release(&format->how, &memory, scale, parameters);
}

double message_add(const message_format *format, gradlab_state *of_sender, uint64_t index,
                   wire_reader *message, double weight, void *sum)
{
    const uint8_t *encoded = format->stand_in_cells ? NULL : wire_take(message, message_wire_bytes(format));
    if (message->broken)
        return 0;
    gradlab_tensor whole = tensor_list_whole(format->tensors, NULL);
    void *memory = feedback_receiver_memory(&format->how, of_sender, &whole).cells;
    double flops = 0;
    for (int part = 0; part < part_count(format); part++) {
        coding code = part_of(format, part, 0, index);
        flops += message_part_add_flops(&code);
        if (!encoded)
            continue;
        message_part_add(&code, encoded, cells_of(format, part, memory), weight, cells_of(format, part, sum));
        encoded += message_part_bytes(&code);
    }
    return flops;
}

double message_share_delivered(const message_format *format)
{
    if (format->stand_in_cells)
        return 1;
    /* Classic feedback leaves the error in its memory. Several messages even out the luck of a small model.
     */
    const size_t trial_cells = 4096;
    message_format trial = *format;
    trial.how.feedback = FEEDBACK_CLASSIC;
    g_autoptr(gradlab_state) state = state_new();
    gradlab_tensor like = tensor_list_whole(format->tensors, NULL);
    gradlab_tensor noise = gradlab_remember_like(state, "noise", &like);
    gradlab_tensor error = feedback_memory(&trial.how, state, &like);
    random_stream random = random_open(0, "noise", 0, 0);
    double sent = 0, lost = 0;
    for (size_t index = 0; index * like.count < trial_cells; index++) {
        for (size_t i = 0; i < like.count; i++) {
            gradlab_put(&noise, i, gradlab_normal(&random));
            gradlab_put(&error, i, 0);
            sent += pow(gradlab_at(&noise, i), 2);
        }
        g_auto(wire_writer) message = {0};
        message_write(&trial, state, 0, index, noise.cells, &message);
        for (size_t i = 0; i < like.count; i++)
            lost += pow(gradlab_at(&error, i), 2);
    }
    return fmax(1 - lost / sent, 1 / (double)like.count);
}
