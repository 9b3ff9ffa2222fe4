/* A host chooses among its own components. */
// RUN: ranks=1,3
#define _GNU_SOURCE
#include <postillion.h>
#include <unistd.h>

#include "check.h"

typedef struct mapper {
    const char *name;
    int priority, status, has_module, asked;
} mapper;

enum { BLOCK, CYCLIC, GRAPH, BROKEN, EMPTY, MAPPERS };
static mapper mappers[MAPPERS];
static pst_selector *selector;
static pst_context *context;

static int query(void *user, int *priority, void **module) {
    mapper *self = user;
    self->asked++;
    *priority = self->priority;
    if (self->has_module) *module = self;
    return self->status;
}

static void begin(const char *settings) {
    static const mapper fresh[MAPPERS] = {{"block", 10, 0, 1, 0},
                                          {"round_robin", 10, 0, 1, 0},
                                          {"graph", 50, 0, 1, 0},
                                          {"broken", 90, 1, 1, 0},
                                          {"empty", 80, 0, 0, 0}};
    memcpy(mappers, fresh, sizeof mappers);
    CHECK_OK(pst_selector_create("mapper", settings, &selector));
    CHECK_OK(pst_selector_register(selector, "mute", NULL, NULL));
    for (int i = 0; i < MAPPERS; i++)
        CHECK_OK(pst_selector_register(selector, mappers[i].name, query, &mappers[i]));
}

/* Checks the ranking, and destroys the selector. */
static void end(const char *ranking) {
    char found[256] = "";
    const pst_choice *choice;
    for (size_t i = 0; (choice = pst_selector_choice(selector, i)); i++) {
        CHECK(!strcmp(choice->name, ((mapper *)choice->module)->name));
        sprintf(found + strlen(found), "%s%s %d", i ? ", " : "", choice->name, choice->priority);
    }
    if (strcmp(found, ranking)) CHECK_FAIL("the ranking is \"%s\", not \"%s\"", found, ranking);
    CHECK_OK(pst_selector_destroy(selector));
}

static void each_is_asked_once_and_ties_keep_their_order(void) {
    begin(NULL);
    CHECK(!pst_selector_choice(selector, 0));
    CHECK_OK(pst_select(selector, NULL));
    CHECK_OK(pst_select(selector, NULL));
    for (int i = 0; i < MAPPERS; i++) CHECK_EQUAL(mappers[i].asked, 1);
    CHECK_STATUS(pst_selector_register(selector, "late", NULL, NULL), PST_ERROR_STATE, "before");
    end("graph 50, block 10, round_robin 10");
}

static void settings_include_exclude_and_override(void) {
    const char *cases[][2] = {
        {"Mapper = 'round_robin , BLOCK'", "block 10, round_robin 10"},
        {"mapper=^graph,block", "round_robin 10"},
        {"mapper=^graph mapper_round_robin_priority=11", "round_robin 11, block 10"},
        {"mapper=broken mapper_broken_priority=99", ""}};
    for (int i = 0; i < 4; i++) {
        begin(cases[i][0]);
        CHECK_OK(pst_select(selector, context));
        CHECK_EQUAL(mappers[GRAPH].asked, 0);
        end(cases[i][1]);
    }
}

static void the_environment_overrides_the_settings(void) {
    setenv("PST_SELECT_MAPPER_GRAPH_PRIORITY", "-1", 1);
    begin("mapper_graph_priority=70");
    unsetenv("PST_SELECT_MAPPER_GRAPH_PRIORITY");
    CHECK_OK(pst_select(selector, NULL));
    end("block 10, round_robin 10, graph -1");
}

static void verbose_lists_the_selection_on_the_io_rank(void) {
    char text[2048] = "";
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    for (int level = 4; level <= 5; level++) {
        CHECK_EQUAL(lseek(fileno(file), 0, SEEK_END), 0);
        begin(level == 4 ? "verbose=4" : "verbose=5 mapper=^block");
        CHECK_OK(pst_select(selector, context));
        CHECK_OK(pst_selector_destroy(selector));
    }
    dup2(saved, STDERR_FILENO);
    CHECK_EQUAL(pread(fileno(file), text, sizeof text - 1, 0) > 0, pst_rank(context) == 0);
    fclose(file);
    if (pst_rank(context) != 0) return;
    CHECK_CONTAINS(text, "mapper: skipped mute: it has no query\n");
    CHECK_CONTAINS(text, "mapper: skipped block: the mapper setting leaves it out\n");
    CHECK_CONTAINS(text, "mapper: asked broken: skipped, it declines (its query returned 1)\n");
    CHECK_CONTAINS(text, "mapper: final priorities: graph 50, round_robin 10\n");
}

static void all_ranks_reach_the_same_choice(void) {
    begin(NULL);
    mappers[GRAPH].status = pst_rank(context) == pst_size(context) - 1;
    mappers[BLOCK].priority = pst_rank(context) == 0 ? -7 : 1000;
    CHECK_OK(pst_select(selector, context));
    end("round_robin 10, block -7");
}

static void ranks_that_disagree_are_told_so(void) {
    if (pst_size(context) == 1) return;
    begin(pst_rank(context) == 1 ? "mapper=^graph" : NULL);
    CHECK_STATUS(pst_select(selector, context), PST_ERROR_MISMATCH, "rank 1");
    CHECK_EQUAL(mappers[BLOCK].asked, 0);
    end("");
    begin(pst_rank(context) == 1 ? "mapper=grap" : NULL);
    CHECK_STATUS(pst_select(selector, context), PST_ERROR_SETTING, "\"grap\"");
    end("");
}

static void an_unknown_name_can_still_be_registered(void) {
    static mapper late = {"late", 1, 0, 1, 0};
    begin("mapper=late");
    CHECK_STATUS(pst_select(selector, NULL), PST_ERROR_SETTING,
                 "\"late\"; the choices are mute, block, round_robin, graph, broken, empty");
    CHECK_OK(pst_selector_register(selector, "Late", query, &late));
    CHECK_OK(pst_select(selector, NULL));
    end("late 1");
}

static int meddle(void *user, int *priority, void **module) {
    CHECK_STATUS(pst_select(selector, NULL), PST_ERROR_STATE, "query");
    CHECK_STATUS(pst_selector_register(selector, "more", NULL, NULL), PST_ERROR_STATE, "query");
    CHECK_STATUS(pst_selector_destroy(selector), PST_ERROR_STATE, "query");
    CHECK(!pst_selector_choice(selector, 0));
    return query(user, priority, module);
}

static void misuse_is_refused_and_harms_nothing(void) {
    static mapper meddler = {"meddler", 20, 0, 1, 0};
    pst_selector *none;
    CHECK_STATUS(pst_selector_create(NULL, NULL, &none), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_selector_create("mapper", NULL, NULL), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_selector_create("a b", NULL, &none), PST_ERROR_ARGUMENT, "\"a b\"");
    CHECK_STATUS(pst_selector_create("mapper", "maper=a", &none), PST_ERROR_SETTING, "\"maper\"");
    CHECK_STATUS(pst_select(NULL, NULL), PST_ERROR_ARGUMENT, "NULL");
    CHECK(!pst_selector_choice(NULL, 0));
    begin(NULL);
    CHECK_STATUS(pst_selector_register(selector, "BLOCK", NULL, NULL), PST_ERROR_ARGUMENT,
                 "already");
    CHECK_STATUS(pst_selector_register(selector, "", NULL, NULL), PST_ERROR_ARGUMENT, "letters");
    CHECK_STATUS(pst_selector_register(selector, NULL, NULL, NULL), PST_ERROR_ARGUMENT, "NULL");
    CHECK_OK(pst_selector_register(selector, "meddler", meddle, &meddler));
    CHECK_OK(pst_select(selector, NULL));
    end("graph 50, meddler 20, block 10, round_robin 10");
}

#define RUN(name) (check_case = #name, name())

int main(int argc, char **argv) {
    /* A local selection needs no MPI. */
    RUN(each_is_asked_once_and_ties_keep_their_order);
    MPI_Init(&argc, &argv);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    RUN(settings_include_exclude_and_override);
    RUN(the_environment_overrides_the_settings);
    RUN(verbose_lists_the_selection_on_the_io_rank);
    RUN(ranks_that_disagree_are_told_so);
    RUN(all_ranks_reach_the_same_choice);
    RUN(an_unknown_name_can_still_be_registered);
    RUN(misuse_is_refused_and_harms_nothing);
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
