// Data-parallel training over MPI. Link Lithe::mpi, and start the program with
// mpirun.
//
//   int main() {
//     MpiJob job;
//     ...
//     Fit(model, adam, loss, data, {.batch_size = 64, .distributed = true});

#ifndef LITHE_MPI_H_
#define LITHE_MPI_H_

#include <memory>

#include "lithe/communicator.h"

namespace lithe {

// While it lives, the thread that made it is one rank of all the processes that
// mpirun started; without mpirun, it is the only rank. Every process makes one.
//
// It starts and ends MPI, which works once in a process, unless the program has
// started MPI itself. An error in MPI ends the whole job. The ranks on one host
// share its CPUs, unless SetThreadCount says otherwise.
//
// If the program ends MPI first, that ends the job as the destructor would.
// Distributed calls then fail, as they do in the child of a fork, and on a
// thread that MPI's thread level does not allow. At MPI_THREAD_SINGLE, calls
// use one thread.
class MpiJob {
 public:
  MpiJob();
  MpiJob(const MpiJob&) = delete;
  MpiJob& operator=(const MpiJob&) = delete;
  // Waits for the other ranks. From now on their distributed calls fail, so a
  // rank that gives up early leaves nobody hanging.
  ~MpiJob();

 private:
  struct World;
  std::unique_ptr<World> world_;
};

}  // namespace lithe

#endif  // LITHE_MPI_H_
