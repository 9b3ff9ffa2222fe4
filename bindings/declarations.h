// The part of MPI that the Rust code uses, as `mpi_sys::NAME`. To use more, add it here.
//
// Every build has the C compiler check each declaration against the site's mpi.h. Only what MPI 3.1
// has belongs here. Name every parameter, and write an array as a pointer. RSMPI_X has the value of
// MPI_X, which may be a macro.

// The environment
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
int MPI_Initialized(int *flag);
int MPI_Finalize(void);
int MPI_Finalized(int *flag);
int MPI_Abort(MPI_Comm comm, int code);
int MPI_Query_thread(int *provided);
int MPI_Is_thread_main(int *flag);
int MPI_Get_library_version(char *text, int *length);
int MPI_Get_processor_name(char *text, int *length);
int MPI_Error_string(int code, char *text, int *length);
int MPI_Error_class(int code, int *class);
int MPI_Errhandler_free(MPI_Errhandler *handler);
extern const MPI_Errhandler RSMPI_ERRORS_RETURN;
extern const int RSMPI_ERR_IN_STATUS;
extern const int RSMPI_ERR_TRUNCATE;
extern const int RSMPI_MAX_LIBRARY_VERSION_STRING;
extern const int RSMPI_MAX_PROCESSOR_NAME;
extern const int RSMPI_THREAD_SINGLE;
extern const int RSMPI_THREAD_FUNNELED;
extern const int RSMPI_THREAD_SERIALIZED;
extern const int RSMPI_THREAD_MULTIPLE;
extern const int RSMPI_UNDEFINED;

// Communicators
int MPI_Comm_rank(MPI_Comm comm, int *rank);
int MPI_Comm_size(MPI_Comm comm, int *size);
int MPI_Comm_test_inter(MPI_Comm comm, int *flag);
int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *made, MPI_Request *request);
int MPI_Comm_free(MPI_Comm *comm);
int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *flag);
int MPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *handler);
int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler);
MPI_Comm RSMPI_Comm_f2c(RSMPI_Fint comm);
extern const MPI_Comm RSMPI_COMM_WORLD;
extern const MPI_Comm RSMPI_COMM_SELF;
extern const MPI_Comm RSMPI_COMM_NULL;
extern const int RSMPI_TAG_UB;

// Messages
int MPI_Send(const void *data, int count, MPI_Datatype datatype, int to, int tag, MPI_Comm comm);
int MPI_Recv(void *data, int count, MPI_Datatype datatype, int from, int tag, MPI_Comm comm,
             MPI_Status *status);
int MPI_Sendrecv(const void *sent, int send_count, MPI_Datatype send_type, int to, int send_tag,
                 void *received, int receive_count, MPI_Datatype receive_type, int from,
                 int receive_tag, MPI_Comm comm, MPI_Status *status);
int MPI_Isend(const void *data, int count, MPI_Datatype datatype, int to, int tag, MPI_Comm comm,
              MPI_Request *request);
int MPI_Issend(const void *data, int count, MPI_Datatype datatype, int to, int tag, MPI_Comm comm,
               MPI_Request *request);
int MPI_Irecv(void *data, int count, MPI_Datatype datatype, int from, int tag, MPI_Comm comm,
              MPI_Request *request);
int MPI_Send_init(const void *data, int count, MPI_Datatype datatype, int to, int tag,
                  MPI_Comm comm, MPI_Request *request);
int MPI_Recv_init(void *data, int count, MPI_Datatype datatype, int from, int tag, MPI_Comm comm,
                  MPI_Request *request);
int MPI_Iprobe(int from, int tag, MPI_Comm comm, int *flag, MPI_Status *status);
int MPI_Improbe(int from, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                MPI_Status *status);
int MPI_Imrecv(void *data, int count, MPI_Datatype datatype, MPI_Message *message,
               MPI_Request *request);
extern const MPI_Message RSMPI_MESSAGE_NULL;
extern const int RSMPI_ANY_SOURCE;
extern const int RSMPI_ANY_TAG;
extern const int RSMPI_PROC_NULL;

// Requests
int MPI_Start(MPI_Request *request);
int MPI_Startall(int count, MPI_Request *requests);
int MPI_Wait(MPI_Request *request, MPI_Status *status);
int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses);
int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status);
int MPI_Testany(int count, MPI_Request *requests, int *index, int *flag, MPI_Status *status);
int MPI_Testall(int count, MPI_Request *requests, int *flag, MPI_Status *statuses);
int MPI_Testsome(int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses);
int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status);
int MPI_Request_free(MPI_Request *request);
int MPI_Cancel(MPI_Request *request);
int MPI_Test_cancelled(const MPI_Status *status, int *flag);
int MPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count);
int MPI_Get_elements_x(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count);
extern const MPI_Request RSMPI_REQUEST_NULL;
extern MPI_Status *const RSMPI_STATUS_IGNORE;
extern MPI_Status *const RSMPI_STATUSES_IGNORE;

// Collectives
int MPI_Allreduce(const void *own, void *result, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm);
int MPI_Iallreduce(const void *own, void *result, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request);
int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request);
int MPI_Ibcast(void *data, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request *request);
int MPI_Iallgather(const void *own, int own_count, MPI_Datatype own_type, void *all, int each_count,
                   MPI_Datatype each_type, MPI_Comm comm, MPI_Request *request);
int MPI_Igather(const void *own, int own_count, MPI_Datatype own_type, void *all, int each_count,
                MPI_Datatype each_type, int root, MPI_Comm comm, MPI_Request *request);
int MPI_Igatherv(const void *own, int own_count, MPI_Datatype own_type, void *all,
                 const int *counts, const int *offsets, MPI_Datatype each_type, int root,
                 MPI_Comm comm, MPI_Request *request);
extern const MPI_Op RSMPI_SUM;
extern const MPI_Op RSMPI_MIN;
extern const MPI_Op RSMPI_MAX;
extern void *const RSMPI_IN_PLACE;

// Datatypes
int MPI_Type_contiguous(int count, MPI_Datatype item, MPI_Datatype *made);
int MPI_Type_create_hindexed(int count, const int *lengths, const MPI_Aint *offsets,
                             MPI_Datatype item, MPI_Datatype *made);
int MPI_Type_create_struct(int count, const int *lengths, const MPI_Aint *offsets,
                           const MPI_Datatype *items, MPI_Datatype *made);
int MPI_Type_commit(MPI_Datatype *datatype);
int MPI_Type_free(MPI_Datatype *datatype);
int MPI_Get_address(const void *place, MPI_Aint *address);
extern const MPI_Datatype RSMPI_DATATYPE_NULL;
extern const MPI_Datatype RSMPI_BYTE;
extern const MPI_Datatype RSMPI_UINT8_T;
extern const MPI_Datatype RSMPI_INT32_T;
extern const MPI_Datatype RSMPI_INT64_T;
extern const MPI_Datatype RSMPI_UINT64_T;
extern const MPI_Datatype RSMPI_DOUBLE;
extern void *const RSMPI_BOTTOM;
