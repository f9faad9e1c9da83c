#include "ps/keys/requests.h"

#include "support/random.h"

#define MISSING UINT32_MAX

/* Two sizes, the value, the key with its terminator, and padding to 8 bytes. */
void kv_put_pair(wire_writer *writer, const gradlab_pair *pair)
{
    size_t key_size = strlen(pair->key) + 1;
    g_assert(pair->size < MISSING && key_size < MISSING);
    wire_put_u32(writer, key_size);
    wire_put_u32(writer, pair->value ? pair->size : MISSING);
    wire_put(writer, pair->value, pair->value ? pair->size : 0);
    wire_put(writer, pair->key, key_size);
    wire_put(writer, &(uint64_t){0}, -writer->size % 8);
}

bool kv_next_pair(wire_reader *reader, gradlab_pair *pair)
{
    if (!reader->left)
        return false;
    size_t key_size = wire_get_u32(reader), size = wire_get_u32(reader);
    pair->size = size == MISSING ? 0 : size;
    pair->value = size == MISSING ? NULL : wire_take(reader, size);
    pair->key = wire_take(reader, key_size);
    wire_take(reader, -(key_size + pair->size) % 8);
    return (!reader->broken && key_size && !pair->key[key_size - 1]) || wire_reject(reader);
}

/* Consistent hashing: as servers are added, a key stays or moves to the new one, the n-th with probability
 * 1/n. So from server b it next moves to (b + 1) / u for a uniform u (Lamping and Veach 2014). */
int kv_server_of(const char *key, int servers)
{
    random_stream stream = {g_str_hash(key)};
    int server = 0;
    for (double next; (next = (server + 1) / (1 - random_uniform(&stream))) < servers;)
        server = (int)next;
    return server;
}

static int compare_pairs(const void *left, const void *right, void *data)
{
    gradlab_score *score = *(gradlab_score **)data;
    double a = score ? score(left) : 0, b = score ? score(right) : 0;
    int order = (a < b) - (a > b);
    return order ? order : strcmp(((const gradlab_pair *)left)->key, ((const gradlab_pair *)right)->key);
}

void kv_sort(GArray *pairs, gradlab_score *score)
{
    g_array_sort_with_data(pairs, compare_pairs, &score);
}
