#include "data/ratings.h"
#include "support/paths.h"
#include "support/refusal.h"

#define MATRIX "%%MatrixMarket matrix coordinate real general\n"

static ratings *read_texts(const char *text, const char *test_text, GError **error)
{
    g_autofree char *path = scratch_file("r", text),
                    *test = test_text ? scratch_file("test", test_text) : NULL;
    return ratings_read(&(ratings_request){(const char *[]){path, NULL}, test}, error);
}

static void test_formats(void)
{
    const char *forms[] = {
        "userId,movieId,rating,timestamp\n7,30,2.5,99\n2,30,4,99\n7,1,3,99\n",
        "Rating;Item ID;User ID\n2,5;30;7\nNA;5;5\n4;30;2\n3;1;7\n",
        ",who,what,liking\n0,7,30,2.5\n1,2,30,4\n2,7,1,3\n",
        "# ratings\n7 30 2.5\n2  30 4\n\n7 1 3",
        "7\t30\t2.5\t881250949\r\n2\t30\t4\t881250949\r\n7\t1\t3\t881250949\r\n",
        "7,30,2.5,2005-09-06\n2,30,4,2005-05-13\n7,1,3,2004-01-01\n",
        "# item user rating\n30 7 2.5\n30 2 4\n1 7 3\n",
        "user,item,year,liking\n7,30,2001,2.5\n2,30,2002,4\n7,1,2003,3\n",
        "7 30\t2.5\n2\t30 4\n7 1 3\n",
        "7::30::2.5::20050906\n2::30::4::20050906\n7::1::3::20050906\n",
        "7 30 2.5\t881250949\n2 30 4\t881250949\n7 1 3\t881250949\n",
        "30:\n7,2.5,2005-09-06\n2,4,2005-05-13\n\n1:\n7,3\n",
        "review_id,user_id,business_id,stars\nr1,7,30,2.5\nr2,2,30,4\nr3,7,1,3\n",
        "user,date,venue,avg_rating,rating,item\n7,x,a,1,2.5,30\n2,x,a,1,4,30\n7,x,a,1,3,1\n",
        "timestamp,user,venue,rating\n99,7,30,2.5\n99,2,30,4\n99,7,1,3\n",
        (MATRIX "% note\n9 40 3\n7 30 2.5e+00\n2 30 4\n7 1 3\n"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        GError *error = NULL;
        g_autoptr(ratings) read = read_texts(forms[i], NULL, &error);
        g_assert_no_error(error);
        const rating expected[] = {{0, 0, 2.5F}, {1, 0, 4}, {0, 1, 3}};
        g_assert_cmpmem(read->entries, read->count * sizeof(rating), expected, sizeof expected);
        g_assert_cmpstr(dictionary_text(read->users, 1), ==, "2");
        g_assert_cmpstr(dictionary_text(read->items, 0), ==, "30");
    }
}

static void test_time_in_ticks(void)
{
    g_autoptr(ratings) read =
        read_texts("0 0 5 1\n0 1 3 2\n1 0 4 4\n1 1 2 7\n2 0 1 8\n2 1 3 9\n3 0 5 12\n3 1 4 13\n", NULL, NULL);
    g_assert_cmpfloat(read->entries[0].value, ==, 5);
}

/* Each rating's value is its row, which says whose it must be. Every tenth user has one rating only. */
static void test_holdout(void)
{
    g_autoptr(GString) text = g_string_new("user,item,rating\n");
    for (int row = 0; row < 200; row++)
        g_string_append_printf(text, "%d,%d,%d\n", row % 10 ? row % 10 : row, row % 7, row);
    g_autofree char *path = scratch_file("r", text->str);
    g_autoptr(ratings) read =
        ratings_read(&(ratings_request){(const char *[]){path, NULL}, .holdout = 0.3}, NULL);
    g_assert_cmpuint(read->count, ==, 140);
    g_assert_cmpuint(read->file_starts[1], ==, 140);
    g_assert_cmpuint(read->unseen, >, 0);
    g_assert_cmpuint(read->test_count + read->unseen, ==, 60);
    g_assert_cmpuint(dictionary_size(read->users) + read->unseen, ==, 9 + 20);
    bool seen[200] = {0};
    for (size_t i = 0; i < read->count + read->test_count; i++) {
        rating each = i < read->count ? read->entries[i] : read->test[i - read->count];
        int row = (int)each.value;
        g_assert_false(seen[row]);
        seen[row] = true;
        g_assert_cmpint(g_ascii_strtoll(dictionary_text(read->users, each.user), NULL, 10), ==,
                        row % 10 ? row % 10 : row);
        g_assert_cmpint(g_ascii_strtoll(dictionary_text(read->items, each.item), NULL, 10), ==, row % 7);
    }
}

static void test_unseen_ids(void)
{
    g_autoptr(ratings) read =
        read_texts("ann,jaws,1\nbob,up,2\n", "bob,jaws,5\neve,up,3\nann,tron,4\n", NULL);
    const rating expected = {1, 0, 5};
    g_assert_cmpmem(read->test, read->test_count * sizeof(rating), &expected, sizeof expected);
    g_assert_cmpuint(read->unseen, ==, 2);
    g_assert_cmpuint(dictionary_size(read->users), ==, 2);
}

static void test_formula(void)
{
    g_autofree char *path = scratch_file("r", "order,shop,who,paid\n1,up,ann,5\n2,jaws,ann,3\n");
    ratings_request request = {(const char *[]){path, NULL}, .formula = "paid ~ who + shop"};
    g_autoptr(ratings) read = ratings_read(&request, NULL);
    const rating expected[] = {{0, 0, 5}, {0, 1, 3}};
    g_assert_cmpmem(read->entries, read->count * sizeof(rating), expected, sizeof expected);
    request.formula = "paid ~ .";
    GError *error = NULL;
    g_assert_null(ratings_read(&request, &error));
    assert_refused(error, "'RATING ~ USER + ITEM'");
}

static void test_refusals(void)
{
    const char *cases[][3] = {
        {"1 2\n3 4\n", NULL, "columns named user, item and rating"},
        {"user,up,jaws,tron,heat,big\nann,1,2,3,4,5\n", NULL, "a row for each rating"},
        {"1 2 3\n3 4 good\n5 6 1\n", NULL, "r:2: the rating 'good'"},
        {"user,item,timestamp\n1,2,1500000000\n", NULL, "no column for the rating"},
        {"5 2 1500000000\n6 2 1500000007\n", NULL, "'V3' holds times"},
        {"5,2,19991231,4\n6,2,20000101,1\n", NULL, "'V3' holds times"},
        {"user,item,seen\n5,2,1999\n6,2,2004\n", NULL, "'seen' holds times"},
        {"5,2,3\n", "5,2,1999\n", "test: column 'V3' holds times"},
        {"user,item,Year\n5,2,99\n", NULL, "no column for the rating"},
        {"5,2,31,4\n6,2,17,1\n", NULL, "'V4' holds no times"},
        {"21,4,50\n21,2,60\n22,5,50\n22,4,70\n23,1,50\n23,3,60\n24,4,70\n24,2,50\n", NULL,
         "'V2' looks more like ratings than 'V3'"},
        {"user,item,score,stars\n1,2,3,4\n", NULL, "either 'score' or 'stars' could be the rating"},
        {"order,user,shop,rating\n1,2,3,4\n", NULL, "which of the 4 columns is the item"},
        {"n,a,b\n1,5,4\n2,6,4\n3,5,4\n4,6,4\n5,5,4\n6,6,4\n7,5,4\n8,6,4\n", NULL, "'n' differs in every row"},
        {"30:\n7,4,2005-09-06\n8\n", NULL, "r:3: in the Netflix layout"},
        {"30:\n7,2005-09-06\n", NULL, "r:2: in the Netflix layout"},
        {"%%MatrixMarket matrix coordinate pattern general\n2 2 1\n2 1\n", NULL, "has no ratings"},
        {"1 2 1e300\n", NULL, "above the limit"},
        {"1 2 3\n", "4 5 6\n", "no rating whose user and item"},
        {"1 2 3\n", MATRIX "1 2 1\n1 2 3\n", "their ids may not agree"},
        {MATRIX "2 2 2\n1 1 3\n", NULL, "declares 2 entries but holds 1"},
        {MATRIX "2 2 1\n0 1 3\n", NULL, "r:3: the entry lies outside"},
        {"%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 3\n", NULL, "real general"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        g_assert_null(read_texts(cases[i][0], cases[i][1], &error));
        assert_refused(error, cases[i][2]);
    }
}

static void test_movielens(void)
{
    const char *pairs[][2] = {
        {"data/ratings/movielens_small.train.txt.gz", "data/ratings/movielens_small.test.txt"},
        {"data/ratings/movielens_small.train.mtx.gz", "data/ratings/movielens_small.test.mtx"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *training = shared_path(pairs[i][0]), *test = shared_path(pairs[i][1]);
        if (!training)
            return;
        g_autoptr(ratings) read =
            ratings_read(&(ratings_request){(const char *[]){training, NULL}, test}, NULL);
        double total = 0;
        for (size_t entry = 0; entry < read->count; entry++)
            total += read->entries[entry].value;
        g_assert_cmpfloat_with_epsilon(total / 90340, 3.54137, 1e-5);
        g_assert_cmpuint(read->test_count, ==, 9664);
        g_assert_cmpuint(dictionary_size(read->items), ==, 9066);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ratings/formats", test_formats);
    g_test_add_func("/ratings/time-in-ticks", test_time_in_ticks);
    g_test_add_func("/ratings/unseen-ids", test_unseen_ids);
    g_test_add_func("/ratings/formula", test_formula);
    g_test_add_func("/ratings/refusals", test_refusals);
    g_test_add_func("/ratings/movielens", test_movielens);
    g_test_add_func("/ratings/holdout", test_holdout);
    return g_test_run();
}
