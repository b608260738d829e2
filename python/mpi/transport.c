/* MPI for lithe.MpiJob, which loads this library with ctypes. */

#include <stdbool.h>

#include "lithe/mpi_c_api.h"

/* NOLINTBEGIN: this is C. */

static bool started_here;
/* A copy of the world keeps our messages apart from the program's own. */
static MPI_Comm group;
static lithe_communicator communicator;

/* Returns null, or why this thread cannot use MPI. */
const char* lithe_python_mpi_start(const lithe_communicator** result) {
  int started = 0, granted = 0;
  MPI_Initialized(&started);
  if (!started) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted);
    started_here = true;
  }
  const char* reason = lithe_internal_mpi_why_unusable(NULL);
  if (reason != NULL) return reason;
  MPI_Comm_dup(MPI_COMM_WORLD, &group);
  communicator = lithe_mpi_communicator(&group);
  *result = &communicator;
  return NULL;
}

void lithe_python_mpi_leave(void) {
  if (lithe_internal_mpi_why_unusable(NULL) == NULL) MPI_Comm_free(&group);
}

/* MPI cannot start again, so it ends only with the process. */
void lithe_python_mpi_end(void) {
  if (started_here && lithe_internal_mpi_why_unusable(NULL) == NULL) {
    MPI_Finalize();
  }
}

/* NOLINTEND */
