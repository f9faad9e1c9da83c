/* Users' programs and the word count, through the command line. */
#include "support/paths.h"
#include "support/program.h"

#define CASES "program \"$(dirname \"$(command -v gradlab)\")/tests/cases.so\" --case "
#define PROGRAMS "\"$(dirname \"$(command -v gradlab)\")\"/programs/"
#define KJV "experiments/data/kjv.txt.gz"

static double number_in(const json_t *rows, size_t index, const char *field)
{
    return json_number_value(json_object_get(json_array_get(rows, index), field));
}

static void a_deadlock_says_who_waits_for_what(void)
{
    assert_exits(3, "rows that need the others' clocks, at its clock 1", "gradlab " CASES "deadlock");
    g_autofree char *table = program_output("gradlab " CASES "deadlock --workers 2,3");
    g_assert_nonnull(strstr(table, "stalled"));
}

static void an_endless_program_stops_at_its_limit(void)
{
    g_autoptr(json_t) rows = program_rows(CASES "endless --passes 50 --staleness 0,2");
    for (size_t i = 0; i < 2; i++) {
        g_assert_cmpfloat(number_in(rows, i, "passes"), ==, 50);
        g_assert_cmpfloat(number_in(rows, i, "max_staleness"), ==, 2.0 * (double)i);
    }
}

static void unequal_clocks_reach_the_end_in_every_shape(void)
{
    g_autoptr(json_t) rows =
        program_rows(CASES "unequal --servers 3 --placement all --aggregate all --fan-in 2 "
                           "--output $SCRATCH/cells.csv");
    g_assert_cmpuint(json_array_size(rows), ==, 4);
    for (size_t i = 0; i < 4; i++) {
        g_assert_cmpfloat(number_in(rows, i, "largest_indices"), ==, 4 * 3);
        g_assert_cmpstr(row_text(json_array_get(rows, i), "allreduce"), ==, "doubling");
        g_assert_true(json_is_null(json_object_get(json_array_get(rows, i), "spoilt")));
        g_autofree char *dump = program_output("cat $SCRATCH/cells-%zu.csv", i + 1);
        g_assert_cmpstr(dump, ==, "row,column,value\n1,1,0.5\n1,2,1\n1,3,1.5\n");
    }
}

static void lines_with_equal_fields_meet(void)
{
    g_autofree char *counts =
        program_output("cd $SCRATCH; seq 200 | awk '{ print $1 \",key\" $1 %% 20 }' >lines; gradlab " CASES
                       "lines --data lines --output dealt >/dev/null; wc -l <dealt; sed 's/ .*,/ /' dealt | "
                       "sort -u | wc -l; "
                       "cut -d' ' -f1 dealt | uniq | wc -l");
    g_assert_cmpstr(counts, ==, "200\n20\n4\n");
}

static void mistakes_are_named(void)
{
    assert_exits(2, "gradlab_get was given row 2, but table 'cells' has 2 rows", "gradlab " CASES "misuse");
    assert_exits(2, "table 'cells' is declared twice", "gradlab " CASES "twice");
    assert_exits(2, "copies of the model", "gradlab " CASES "huge");
    assert_exits(2, "is not a plug-in", "gradlab program README.md");
    assert_exits(2, "did you mean 'after'",
                 "echo '{\"aftr\": 1}' >$SCRATCH/s.json; gradlab program " PROGRAMS
                 "followers.so --settings $SCRATCH/s.json");
    assert_exits(2, "cannot make 200 clusters",
                 PROGRAMS "kmeans --data experiments/data/iris.csv --clusters 200");
}

static void the_plug_in_counts_as_awk_does(void)
{
    g_autofree char *expected = program_output(
        "zcat " KJV " | awk '{ for (i = 1; i < NF; i++) if ($i == \"holy\") n[$(i + 1)]++ } "
        "END { for (word in n) print word, n[word] }' | LC_ALL=C sort -k2,2nr -k1,1 | sed -n 1,3p");
    g_autofree char *found = program_output(
        "gradlab program " PROGRAMS "followers.so --settings experiments/programs/followers.json --data " KJV
        " --workers 5 --servers 3 --output $SCRATCH/top >/dev/null; cat $SCRATCH/top");
    g_assert_cmpstr(found, ==, expected);
}

/* The least mean squared distance for three clusters of iris is 78.851 / 150. */
static void kmeans_finds_the_known_clusters_and_draws_its_curve(void)
{
    g_autofree char *objective = program_output(
        PROGRAMS
        "kmeans --data experiments/data/iris.csv --format csv --out $SCRATCH/kmeans | "
        "awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i } NR == 2 { print $at[\"objective\"] }'; "
        "test -s $SCRATCH/kmeans/curves.csv -a -s $SCRATCH/kmeans/report.html");
    /* Each worker then moves a centre all the way in one pass. */
    assert_exits(0, "",
                 PROGRAMS "kmeans --data generated:regression,rows=20000,features=4 --workers 8 --passes 10");
    g_assert_cmpfloat_with_epsilon(g_ascii_strtod(objective, NULL), 78.851 / 150, 0.002);
}

static void word_counts_are_those_published(void)
{
    const char *const strategies[] = {"batched", "combined", "per-word"};
    /* A round trip for each of 825,000 words takes seconds, so that is left to the thorough run. */
    for (int i = 0; i < (g_test_thorough() ? 3 : 2); i++) {
        g_autofree char *top =
            program_output("gradlab job wordcount --data " KJV " --strategy %s --servers 3 --top 10 "
                           "--output $SCRATCH/top >/dev/null; cat $SCRATCH/top",
                           strategies[i]);
        g_assert_cmpstr(
            top, ==,
            "word,count\nthe,62057\nand,38844\nof,34436\nto,13379\nAnd,12850\nthat,12579\nin,12331\n"
            "shall,9759\nhe,9666\nunto,8943\n");
    }
}

static void every_strategy_counts_as_coreutils_do(void)
{
    g_autofree char *differences =
        program_output("zcat " KJV " | sed -n 1,300p >$SCRATCH/text; cd $SCRATCH; export LC_ALL=C; "
                       "grep -o '[A-Za-z0-9_-]*' text | sort | uniq -c | sort -k1,1nr -k2,2 | "
                       "awk 'BEGIN { print \"word,count\" } { print $2 \",\" $1 }' >expected; "
                       "gradlab job wordcount --data text --strategy all --servers 2 --workers 3 --output "
                       "words.csv >/dev/null; "
                       "for run in 1 2 3; do diff expected words-$run.csv; done");
    g_assert_cmpstr(differences, ==, "");
}

static void an_output_that_is_a_pipe_or_a_link_stays_one(void)
{
    g_autofree char *seen = program_output(
        "cd $SCRATCH; echo 'b a b' >three; mkfifo pipe; ln -s real link; timeout 60 cat pipe & "
        "for out in pipe link; do gradlab job wordcount --data three --output $out >/dev/null; done; "
        "wait; cat real; test -p pipe -a -L link");
    g_assert_cmpstr(seen, ==, "word,count\nb,2\na,1\nword,count\nb,2\na,1\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/program/deadlock", a_deadlock_says_who_waits_for_what);
    g_test_add_func("/program/endless", an_endless_program_stops_at_its_limit);
    g_test_add_func("/program/unequal", unequal_clocks_reach_the_end_in_every_shape);
    g_test_add_func("/program/load-by-field", lines_with_equal_fields_meet);
    g_test_add_func("/program/mistakes", mistakes_are_named);
    g_test_add_func("/program/followers", the_plug_in_counts_as_awk_does);
    g_test_add_func("/program/kmeans", kmeans_finds_the_known_clusters_and_draws_its_curve);
    g_test_add_func("/wordcount/published", word_counts_are_those_published);
    g_test_add_func("/wordcount/coreutils", every_strategy_counts_as_coreutils_do);
    g_test_add_func("/wordcount/special-output", an_output_that_is_a_pipe_or_a_link_stays_one);
    return g_test_run();
}
