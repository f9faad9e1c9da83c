#include "cli/command.h"
#include "plugins/loader.h"

static bool run(invocation *call, char **words, GError **error)
{
    const gradlab_program *program = plugins_load_program(words[0], error);
    if (!program)
        return false;
    g_autofree char *quoted = g_shell_quote(words[0]);
    g_autofree char *called = g_strjoin(" ", call->program, "program", quoted, NULL);
    invocation inner = {.lab = call->lab, .program = called};
    bool done = cli_dispatch(&inner, words + 1, program, words[0], error);
    call->status = inner.status;
    return done;
}

static bool ask_for_file(G_GNUC_UNUSED invocation *call, GError **error)
{
    return fail_input(error, "name the plug-in first, as in `gradlab program ./mine.so --workers 8`");
}

const command program_command = {
    .about = {"program", "run your own program from a plug-in"},
    .operands = "FILE",
    .examples =
        (const char *const[]){"gradlab program ./followers.so --help",
                              "gradlab program ./followers.so --settings followers.json --workers 2,4", NULL},
    .run = ask_for_file,
    .hand_over = run};
