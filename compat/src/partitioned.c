/* MPI 4's partitioned calls. */
#include "compat.h"

DEFINE(Psend_init, const void *buffer, int partitions, MPI_Count count, MPI_Datatype datatype,
       int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *handle) {
    (void)info;
    pst_compat_init init = {"MPI_Psend_init", true, buffer, partitions, count, 0, datatype, dest, tag, comm};
    return pst_compat_create(&init, handle);
}

DEFINE(Precv_init, void *buffer, int partitions, MPI_Count count, MPI_Datatype datatype,
       int source, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *handle) {
    (void)info;
    pst_compat_init init = {"MPI_Precv_init", false, buffer, partitions, count, 0, datatype, source, tag, comm};
    return pst_compat_create(&init, handle);
}

/* Ends a ready or an arrived. Unlike the core's, these are MPI calls: at MPI_THREAD_SERIALIZED no other
 * thread is in MPI meanwhile, and none need ever come to move the data. */
static int outcome(pst_compat_request *request, pst_status status, bool is_for_senders,
                   const char *call) {
    pst_compat_world *world = request->scope->world;
    if (status == PST_OK && pst_compat_must_poll(world)) status = pst_compat_poll_world(world);
    if (status == PST_OK) return MPI_SUCCESS;
    int code = pst_compat_class(status, request->sends == is_for_senders ? MPI_ERR_ARG : MPI_ERR_REQUEST);
    return pst_compat_scope_raise(request->scope, code, call, pst_last_error());
}

DEFINE(Pready, int partition, MPI_Request handle) {
    pst_compat_request *request = pst_compat_look_up(handle);
    if (!request) return pst_compat_refuse("MPI_Pready");
    return outcome(request, pst_pready(request->channel, partition), true, "MPI_Pready");
}

DEFINE(Pready_range, int low, int high, MPI_Request handle) {
    pst_compat_request *request = pst_compat_look_up(handle);
    if (!request) return pst_compat_refuse("MPI_Pready_range");
    return outcome(request, pst_pready_range(request->channel, low, high), true, "MPI_Pready_range");
}

DEFINE(Pready_list, int length, const int list[], MPI_Request handle) {
    pst_compat_request *request = pst_compat_look_up(handle);
    if (!request) return pst_compat_refuse("MPI_Pready_list");
    return outcome(request, pst_pready_list(request->channel, list, length), true, "MPI_Pready_list");
}

DEFINE(Parrived, MPI_Request handle, int partition, int *flag) {
    if (handle == MPI_REQUEST_NULL && flag) return *flag = 1, MPI_SUCCESS;
    pst_compat_request *request = pst_compat_look_up(handle);
    if (!request) return pst_compat_refuse("MPI_Parrived");
    pst_status status = pst_parrived(request->channel, partition, flag);
    if (status == PST_ERROR_TIMEOUT) *flag = 0, status = PST_OK;
    return outcome(request, status, false, "MPI_Parrived");
}
