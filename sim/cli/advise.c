#include "advice/advisor.h"
#include "cli/command.h"
#include "lab/idle.h"
#include "lab/store/row_formats.h"
#include "studies/train.h"

#include <stdio.h>

typedef struct {
    output_settings output;
    int search;
} advise_settings;

static const option_group search_options = {
    "Search", (const option[]){{"search", OPTION_WORD, offsetof(advise_settings, search),
                                "whether every way to train runs to its end", .preset = "halving",
                                .words = (const char *const[]){"halving", "grid", NULL}},
                               {0}}};

static bool run(invocation *call, GError **error)
{
    if (!call->operands[0] || call->operands[1])
        return fail_input(error, "advise needs one subject, as in `%s advise allreduce`", call->program);
    if (!call->lab->cluster->simulated)
        return fail_input(error, "advice comes from simulations; run it with gradlab");
    const advisor *chosen = advisor_for(call->operands[0], error);
    if (!chosen)
        return false;
    row_set_text(call->forwarded, chosen->study->subject_field, call->operands[0]);
    const advise_settings *settings = call->settings;
    if (settings->search && chosen->study != &study_train)
        idle_note(call->lab, NULL, "search", "every algorithm of a collective is run anyway");
    else if (settings->search)
        row_set_text(call->forwarded, "search", "grid");
    g_autoptr(GString) remarks = g_string_new(NULL);
    g_autoptr(json_t) rows = chosen->rank(call->lab, call->forwarded, remarks, error);
    if (!rows)
        return false;
    rows_format format = settings->output.format;
    rows_print(format, rows, chosen->columns);
    if (remarks->len > 0)
        fprintf(format == ROWS_TABLE ? stdout : stderr, "\n%s", remarks->str);
    return true;
}

const command advise_command = {
    .about = {"advise", "search the choices and rank them, best first"},
    .operands = "OP|WORKLOAD",
    .examples =
        (const char *const[]){
            "gradlab advise allreduce --machines 64 --size 100MB --topology fat-tree",
            "gradlab advise logistic --data experiments/data/heart_scale --target 0.36 --speed 10Mf", NULL},
    .sections = (const option_section[]){{&search_options}, {&output_options}, {0}},
    .settings_size = sizeof(advise_settings),
    .forwards = true,
    .run = run,
};
