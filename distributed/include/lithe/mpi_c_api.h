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

static inline void lithe_internal_mpi_check(void* group, int code) {
  if (code != MPI_SUCCESS) MPI_Abort(*(MPI_Comm*)group, code);
}

static inline void lithe_internal_mpi_broadcast(void* group, void* data,
                                                int64_t bytes, int32_t root) {
  lithe_internal_mpi_check(
      group, MPI_Bcast(data, (int)bytes, MPI_BYTE, root, *(MPI_Comm*)group));
}

static inline void lithe_internal_mpi_all_gather(void* group, void* blocks,
                                                 int64_t bytes) {
  lithe_internal_mpi_check(
      group, MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, blocks,
                           (int)bytes, MPI_BYTE, *(MPI_Comm*)group));
}

static inline void lithe_internal_mpi_all_to_all(void* group, const void* sent,
                                                 void* received,
                                                 int64_t bytes) {
  lithe_internal_mpi_check(
      group, MPI_Alltoall(sent, (int)bytes, MPI_BYTE, received, (int)bytes,
                          MPI_BYTE, *(MPI_Comm*)group));
}

/* `*group` must last as long as the result is in use. */
static inline lithe_communicator lithe_mpi_communicator(MPI_Comm* group) {
  lithe_communicator result = LITHE_COMMUNICATOR_INIT;
  result.context = group;
  lithe_internal_mpi_check(group, MPI_Comm_rank(*group, &result.rank));
  lithe_internal_mpi_check(group, MPI_Comm_size(*group, &result.rank_count));
  result.broadcast = lithe_internal_mpi_broadcast;
  result.all_gather = lithe_internal_mpi_all_gather;
  result.all_to_all = lithe_internal_mpi_all_to_all;
  return result;
}

/* NOLINTEND */

#endif /* LITHE_MPI_C_API_H_ */
