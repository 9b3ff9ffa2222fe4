/* What the halo tests share. */
#ifndef POSTILLION_TESTS_HALOS_COMMON_H
#define POSTILLION_TESTS_HALOS_COMMON_H

#include "../partitioned/common.h"

/* A halo of one array of doubles. */
static inline pst_halo *open_halo(int tag, size_t items) {
    pst_halo *halo;
    CHECK_OK(pst_halo_create(context, tag, &halo));
    CHECK_OK(pst_halo_array(halo, items, sizeof(double), PST_TYPE_DOUBLE));
    return halo;
}

static inline pst_status begin(pst_halo *halo, void *array) { return pst_halo_begin(halo, &array, 1); }

static inline void exchange(pst_halo *halo, void *array) {
    CHECK_OK(begin(halo, array));
    CHECK_OK(pst_halo_end(halo));
}

#endif
