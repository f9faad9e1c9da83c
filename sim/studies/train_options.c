#include "studies/train.h"
#include "training/method.h"
#include "training/workload.h"

#define AT(field) .offset = offsetof(train_settings, field)

static const option_group data_options = {
    "Data",
    (const option[]){
        {"data", OPTION_INPUT, AT(training.data), "the training data; repeat it for one file a worker",
         .required = true, .repeats = true, .read_by = &workloads},
        {"test", OPTION_INPUT, AT(training.test), "data to score the final model on", .read_by = &workloads},
        {"header", OPTION_WORD, AT(training.header),
         "whether a table's first row names its columns; auto asks when in doubt", .preset = "auto",
         .words = (const char *const[]){"auto", "yes", "no", NULL}, .read_by = &workloads},
        {"formula", OPTION_TEXT, AT(training.formula),
         "a table's target and features, as in 'y ~ a + b', 'y ~ .' or 'rating ~ user + item'",
         .read_by = &workloads},
        {"standardize", OPTION_WORD, AT(training.standardize),
         "rescale the features; auto does so for tables", .preset = "auto",
         .words = (const char *const[]){"auto", "yes", "no", NULL}, .read_by = &workloads},
        {"vocabulary", OPTION_INPUT, AT(training.vocabulary),
         "a word a line, for a corpus of numbers; by default one that lies beside it", .read_by = &workloads},
        {"partition", OPTION_MEMBER, AT(training.partition), "how one file is dealt to the workers",
         .preset = "shuffled", .family = &partitioners},
        {"skew", OPTION_NUMBER, AT(training.skew), "the share that a skewed partition deals by target",
         .preset = "0.8", .most = 1},
        {"output", OPTION_OUTPUT, AT(output), "write the learnt model as CSV", .read_by = &workloads},
        {0}}};

static const char *default_method(const void *subject)
{
    return subject ? ((const workload *)subject)->method : NULL;
}

static const family *allreduce_algorithms(G_GNUC_UNUSED const void *subject)
{
    return collective_allreduce.algorithms;
}

static const option_group method_options = {
    "Method",
    (const option[]){
        {"method", OPTION_MEMBER, AT(training.method), "how the workers cooperate",
         .preset_of = default_method, .family = &methods, .headed = true},
        {"workers", OPTION_INT, AT(training.workers), "machines that train; by default 4, or one a file",
         .least = 1, .most = 8192, .headed = true},
        {"batch", OPTION_INT, AT(training.batch),
         "samples in each worker's step; by default all, or the choice of a given --method", .least = 1,
         .specials = {{"full", TRAINING_FULL_BATCH}}},
        {"local-steps", OPTION_INT, AT(training.local_steps),
         "steps between two merges; by default a pass, or 100 for kan", .least = 1},
        {"allreduce", OPTION_MEMBER, AT(training.allreduce),
         "the algorithm; by default the fastest on this platform", .family_of = allreduce_algorithms,
         .headed = true},
        {"atomics", OPTION_SWITCH, AT(training.atomics), "whether threads use them; a lone one need not",
         .preset = "yes", .read_by = &workloads},
        {"clocks-per-pass", OPTION_INT, AT(training.clocks_per_pass),
         "clocks of the parameter server in each pass", .preset = "1", .least = 1, .most = 1e6},
        {"quantum", OPTION_NUMBER, AT(training.quantum),
         "the share of a clock between two looks at the network", .preset = "0.01", .least = 1e-6, .most = 1},
        {0}}};

static const option_group exchange_options = {
    "Compression, overlap and particular methods",
    (const option[]){
        {"compress", OPTION_MEMBER, AT(training.compression.codec.member),
         "how the workers' updates are encoded", .preset = "none", .family = &codecs},
        {"keep", OPTION_NUMBER, AT(training.keep), "the share of the cells that top-k and random-k send",
         .preset = "0.1", .positive = true, .most = 1},
        {"bits", OPTION_INT, AT(training.bits), "that qsgd spends on a cell", .preset = "4", .least = 2,
         .most = 16},
        {"buckets", OPTION_INT, AT(training.buckets),
         "parts of an allreduce, each sent while the next is computed", .preset = "1", .least = 1,
         .most = 4096},
        {"backward-share", OPTION_NUMBER, AT(training.backward_share),
         "the last share of a step, in which the buckets are finished in turn", .preset = "0.5", .most = 1},
        {"outer-step", OPTION_NUMBER, AT(training.outer_step),
         "diloco's step along the average displacement; by default 0.7", .positive = true},
        {"outer-momentum", OPTION_NUMBER, AT(training.outer_momentum),
         "diloco's momentum; by default 0.9, or 0.5 with error feedback", .most = 0.999},
        {"graph", OPTION_WORD, AT(training.graph), "whom a worker gossips with", .preset = "exponential",
         .words = (const char *const[]){"exponential", "ring", NULL}},
        {"backups", OPTION_INT, AT(training.backups),
         "workers that a step of --method backup does not wait for; auto is one in 16", .preset = "auto",
         .most = 8191, .specials = {{"auto", -1}}},
        {0}}};

static const option_group timing_options = {
    "Timing only",
    (const option[]){
        {"gradient-size", OPTION_SIZE, AT(training.gradient_bytes),
         "of the model and of each update, in 4-byte cells", .field = "gradient_bytes", .required = true,
         .least = 4, .most = 1e14, .read_by = &workloads},
        {"step-time", OPTION_TIME, AT(training.step_s), "the computing that a step takes each worker",
         .field = "step_time_s", .required = true, .most = 1e6, .read_by = &workloads},
        {"step-speed", OPTION_SPEED, AT(training.step_speed_flops),
         "the speed at which a step takes --step-time; by default --speed, or an XML platform's fastest host",
         .field = "step_speed_flops", .positive = true, .least = 1e-3, .most = 1e21, .read_by = &workloads,
         .headed = true},
        {0}}};

static const option_group model_options = {
    "Model",
    (const option[]){
        {"step", OPTION_NUMBER, AT(training.step), "a constant step size", .preset = "auto", .positive = true,
         .specials = {{"auto", 0}}},
        {"lambda", OPTION_NUMBER, AT(training.lambda),
         "the L2 penalty; by default 0 (linear), 1e-4 (logistic) or a tenth of the ratings' spread (mf)",
         .read_by = &workloads},
        {"rank", OPTION_INT, AT(training.rank), "factors for each user and item", .preset = "32", .least = 1,
         .most = 10000, .read_by = &workloads},
        {0}}};

static const option_group topic_options = {
    "Topics", (const option[]){
                  {"topics", OPTION_INT, AT(training.topics), "topics to learn", .preset = "20", .least = 1,
                   .most = UINT16_MAX, .read_by = &workloads},
                  {"alpha", OPTION_NUMBER, AT(training.alpha), "the prior weight of each topic in a document",
                   .preset = "0.1", .least = 1e-6, .most = 1e6, .read_by = &workloads},
                  {"beta", OPTION_NUMBER, AT(training.beta), "the prior weight of each word in a topic",
                   .preset = "0.01", .least = 1e-6, .most = 1e6, .read_by = &workloads},
                  {0}}};

static const option_group kan_options = {
    "Kolmogorov-Arnold networks",
    (const option[]){{"shape", OPTION_TEXT, AT(training.shape), "the units of each layer",
                      .placeholder = "NxN", .preset = "70x1", .splits = true, .read_by = &workloads},
                     {"nodes", OPTION_TEXT, AT(training.nodes), "the nodes of an edge into each layer",
                      .placeholder = "NxN", .preset = "3x30", .splits = true, .read_by = &workloads},
                     {"candidates", OPTION_INT, AT(training.candidates),
                      "records scored for each step, which learns from the worst fitted", .preset = "1",
                      .least = 1, .read_by = &workloads},
                     {0}}};

static const option_group stopping_options = {
    "Stopping",
    (const option[]){{"passes", OPTION_INT64, AT(training.passes), "the most visits of every sample",
                      .field = "pass_limit", .least = 1, .most = 1e9,
                      .slack = "the run stopped before any of those limits"},
                     {"target", OPTION_NUMBER, AT(training.target),
                      "stop when the objective has fallen to this", .least = -INFINITY},
                     {"tolerance", OPTION_NUMBER, AT(training.tolerance),
                      "stop once the objective varies by less than this share; 0 never stops early"},
                     {"evaluate-every", OPTION_INT64, AT(training.evaluate_every),
                      "passes between two looks at the objective", .preset = "auto", .least = 1,
                      .specials = {{"auto", 0}}},
                     {"checkpoint", OPTION_OUTPUT, AT(checkpoint), "keep the latest state in this folder",
                      .placeholder = "DIR", .holds = "checkpoint"},
                     {"checkpoint-every", OPTION_INT64, AT(training.checkpoint_every),
                      "passes between the checkpoints of an asynchronous run", .preset = "10", .least = 1,
                      .unlisted = true},
                     {"resume", OPTION_INPUT, AT(resume), "go on from the checkpoint in this folder",
                      .placeholder = "DIR", .per_run = true, .holds = "checkpoint"},
                     {0}}};

const option_section train_sections[] = {{&data_options},
                                         {&method_options},
                                         {&exchange_options},
                                         {&server_options, offsetof(train_settings, servers)},
                                         {&table_options, offsetof(train_settings, servers)},
                                         {&model_options},
                                         {&topic_options},
                                         {&timing_options},
                                         {&kan_options},
                                         {&stopping_options},
                                         {&platform_options, offsetof(train_settings, platform)},
                                         {0}};
