/* Ratings of items by users, from a table (CSV, `user item rating`, MovieLens "::"), MatrixMarket or the
 * Netflix layout. Ids are any text, numbered from 0 as they first appear. Everything in a `ratings` belongs
 * to it. */
#pragma once

#include "data/dictionary.h"
#include "data/header.h"
#include "support/fail.h"

typedef struct {
    uint32_t user, item;
    float value;
} rating;

typedef struct {
    size_t count, test_count;
    rating *entries;
    rating *test;              /* NULL without test data */
    dictionary *users, *items; /* the files' own ids */
    size_t unseen;             /* test ratings left out, as training never saw their user or item */
    int files;
    size_t *file_starts; /* files + 1 entry numbers */
    GPtrArray *notes;    /* sentences for the user about what was chosen or left out */
    uint64_t hash;       /* of the training files' contents */
} ratings;

typedef struct {
    const char *const *sources; /* ends with NULL */
    const char *test_source;    /* or NULL */
    const char *formula;        /* "RATING ~ USER + ITEM", or NULL to find a table's columns by their names */
    header_choice header;
    double holdout; /* the share of the ratings that becomes the test ratings, or 0; see data/holdout.h */
} ratings_request;

ratings *ratings_read(const ratings_request *request, GError **error);
void ratings_free(ratings *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ratings, ratings_free)
