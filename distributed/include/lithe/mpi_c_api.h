/* MPI for the distributed functions of a compiled library, from C. It needs
 * only MPI itself to link.
 *
 *   MPI_Comm world = MPI_COMM_WORLD;
 *   lithe_communicator ranks = lithe_mpi_communicator(&world);
 *   lithe_set_communicator(instance, &ranks); */

#ifndef LITHE_MPI_C_API_H_
#define LITHE_MPI_C_API_H_

#include <mpi.h>

#include "lithe/c_api.h"

/* NOLINTBEGIN: this is C. */

/* A context is the integer form of the handle, so it points to nothing. */
static inline MPI_Comm lithe_internal_mpi_group(void* context) {
  return MPI_Comm_f2c((MPI_Fint)(intptr_t)context);
}

static inline void lithe_internal_mpi_check(void* group, int code) {
  if (code != MPI_SUCCESS) MPI_Abort(lithe_internal_mpi_group(group), code);
}

static inline void lithe_internal_mpi_broadcast(void* group, void* data,
                                                int64_t bytes, int32_t root) {
  lithe_internal_mpi_check(group, MPI_Bcast(data, (int)bytes, MPI_BYTE, root,
                                            lithe_internal_mpi_group(group)));
}

static inline void lithe_internal_mpi_all_gather(void* group, void* blocks,
                                                 int64_t bytes) {
  lithe_internal_mpi_check(
      group,
      MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, blocks, (int)bytes,
                    MPI_BYTE, lithe_internal_mpi_group(group)));
}

static inline void lithe_internal_mpi_all_to_all(void* group, const void* sent,
                                                 void* received,
                                                 int64_t bytes) {
  lithe_internal_mpi_check(
      group, MPI_Alltoall(sent, (int)bytes, MPI_BYTE, received, (int)bytes,
                          MPI_BYTE, lithe_internal_mpi_group(group)));
}

static inline const char* lithe_internal_mpi_why_unusable(void* group) {
  int started = 0, ended = 0, level = MPI_THREAD_SINGLE, is_main = 0;
  (void)group;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started) return "MPI has not started; call MPI_Init_thread first";
  if (ended) {
    return "MPI has ended, and cannot start again in this process; make every "
           "distributed call before MPI_Finalize, or under one MpiJob";
  }
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  if (is_main || level >= MPI_THREAD_SERIALIZED) return NULL;
  return "MPI granted a thread level at which only the thread that started it "
         "may use it; make distributed calls on that thread, or ask "
         "MPI_Init_thread for MPI_THREAD_SERIALIZED";
}

static inline const char* lithe_internal_mpi_never_usable(void* reason) {
  return (const char*)reason;
}

#ifdef LITHE_INTERNAL_COMMUNICATOR_CHECKS
/* A shared library has its own runtime, which may be too old to have it. */
#pragma weak lithe_communicator_size
#endif

/* Start MPI with at least MPI_THREAD_FUNNELED: below that, calls use one
 * thread. If this thread cannot use MPI, lithe_set_communicator refuses the
 * result. */
static inline lithe_communicator lithe_mpi_communicator(MPI_Comm* group) {
  lithe_communicator result = LITHE_COMMUNICATOR_INIT;
  const char* reason = lithe_internal_mpi_why_unusable(NULL);
  int level = MPI_THREAD_FUNNELED;
  result.context = (void*)(uintptr_t)reason;
  if (reason == NULL) {
    void* context = result.context = (void*)(intptr_t)MPI_Comm_c2f(*group);
    lithe_internal_mpi_check(context, MPI_Comm_rank(*group, &result.rank));
    lithe_internal_mpi_check(context,
                             MPI_Comm_size(*group, &result.rank_count));
    lithe_internal_mpi_check(context, MPI_Query_thread(&level));
  }
  result.broadcast = lithe_internal_mpi_broadcast;
  result.all_gather = lithe_internal_mpi_all_gather;
  result.all_to_all = lithe_internal_mpi_all_to_all;
#ifdef LITHE_INTERNAL_COMMUNICATOR_CHECKS
  result.why_unusable = reason ? lithe_internal_mpi_never_usable
                               : lithe_internal_mpi_why_unusable;
  result.single_threaded = level < MPI_THREAD_FUNNELED;
  if (&lithe_communicator_size == NULL) {
    result.size = offsetof(lithe_communicator, why_unusable);
  }
#endif
  return result;
}

/* NOLINTEND */

#endif /* LITHE_MPI_C_API_H_ */
