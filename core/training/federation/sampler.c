#include "training/federation/sampler.h"

client_sampler sampler_new(const training *run)
{
    int clients = run->settings.workers;
    client_sampler self = {run, g_new(uint32_t, clients), .taken = g_new0(bool, clients)};
    for (int client = 0; client < clients; client++)
        if (run->shard_samples[client])
            self.eligible[self.count++] = client;
    return self;
}

void sampler_clear(client_sampler *self)
{
    g_free(self->eligible);
    g_free(self->taken);
}

void sampler_begin_round(client_sampler *self, int64_t round)
{
    self->random = random_open(self->run->settings.seed, "clients", 0, round);
    self->next = 0;
}

int64_t sampler_take(client_sampler *self)
{
    if (self->taken_count == self->count)
        return -1;
    bool in_order = (uint32_t)self->run->settings.clients.participation >= self->count;
    uint32_t client;
    do
        client =
            self->eligible[in_order ? self->next++ % self->count : random_below(&self->random, self->count)];
    while (self->taken[client]);
    self->taken[client] = true;
    self->taken_count++;
    return client;
}

void sampler_release(client_sampler *self, int64_t client)
{
    self->taken[client] = false;
    self->taken_count--;
}
