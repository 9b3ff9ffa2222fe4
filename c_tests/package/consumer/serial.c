// One rank sends itself a number, with no MPI_Init.
#include <postillion.h>
#include <stdio.h>

static int note(void *user, const pst_message *message) {
    *(int *)user = *(const int *)message->data;
    return 0;
}

int main(void) {
    pst_context *context;
    pst_postmaster *postmaster;
    int sent = 7, received = 0;
    if (pst_context_create_serial(NULL, &context) || pst_postmaster_create(context, &postmaster) ||
        pst_on_message(postmaster, 1, note, &received) ||
        pst_send(postmaster, 0, 1, 0, &sent, sizeof sent) || pst_exchange(postmaster) ||
        pst_postmaster_destroy(postmaster) || pst_context_destroy(context)) {
        fprintf(stderr, "%s\n", pst_last_error());
        return 1;
    }
    if (received != sent) return 1;
    puts("serial: ok");
    return 0;
}
