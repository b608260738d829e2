#include "lithe/mpi.h"
#include "lithe/mpi_c_api.h"
#include "runtime/job/callbacks.h"
#include "runtime/job/votes.h"

namespace lithe {
namespace {

// Returns whether it was not started yet.
bool StartMpi() {
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) return false;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  return true;
}

// A copy keeps our messages apart from the program's own.
MPI_Comm CopyOfWorld() {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  return copy;
}

}  // namespace

struct MpiJob::World {
  bool owns_mpi = StartMpi();
  MPI_Comm group = CopyOfWorld();
  core::CallbackCommunicator communicator{lithe_mpi_communicator(&group)};
  CommunicatorScope scope{communicator};
};

MpiJob::MpiJob() : world_(std::make_unique<World>()) {}

MpiJob::~MpiJob() {
  core::LeaveJob();
  MPI_Comm_free(&world_->group);
  if (world_->owns_mpi) MPI_Finalize();
}

}  // namespace lithe
