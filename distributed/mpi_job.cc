#include <atomic>

#include "lithe/mpi.h"
#include "lithe/mpi_c_api.h"
#include "runtime/call/call.h"
#include "runtime/job/callbacks.h"
#include "runtime/job/host_share.h"
#include "runtime/job/votes.h"
#include "runtime/system/affinity.h"

namespace lithe {
namespace {

// Returns whether it was not started yet.
bool StartMpi() {
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) return false;
  int granted = 0;  // The communicator asks for it again.
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  return true;
}

// A copy keeps our messages apart from the program's own. Null if this thread
// cannot use MPI.
MPI_Comm CopyOfWorld() {
  MPI_Comm copy = MPI_COMM_NULL;
  if (lithe_internal_mpi_why_unusable(nullptr) == nullptr) {
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  }
  return copy;
}

std::atomic<int> open_jobs = 0;

}  // namespace

struct MpiJob::World {
  // MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, so the
  // rank leaves in good order whichever ends first.
  static int Leave(MPI_Comm, int, void* attribute, void*) {
    World& world = *static_cast<World*>(attribute);
    const CommunicatorScope scope(world.communicator);
    core::LeaveJob();
    return MPI_Comm_free(&world.group);
  }

  bool owns_mpi = StartMpi();
  MPI_Comm group = CopyOfWorld();
  core::CallbackCommunicator communicator{lithe_mpi_communicator(&group)};
  CommunicatorScope scope{communicator};
  int key = MPI_KEYVAL_INVALID;
};

MpiJob::MpiJob() : world_(std::make_unique<World>()) {
  ++open_jobs;
  if (world_->group == MPI_COMM_NULL) return;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, World::Leave, &world_->key,
                         nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, world_->key, world_.get());
  // Every rank is here, so the vote passes.
  core::ShareHost().IgnoreError();
}

MpiJob::~MpiJob() {
  if (--open_jobs == 0) {
    core::SetCpuShare(0);
    core::ForbidThreads(false);
  }
  if (world_->group == MPI_COMM_NULL || world_->communicator.forked()) return;
  MPI_Comm_delete_attr(MPI_COMM_SELF, world_->key);
  MPI_Comm_free_keyval(&world_->key);
  if (world_->owns_mpi) MPI_Finalize();
}

}  // namespace lithe
