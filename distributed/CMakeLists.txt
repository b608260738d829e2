lithe_library(lithe_mpi FOLDERS . PUBLIC lithe_runtime PRIVATE MPI::MPI_C)
# Only the C interface is used, so the C++ bindings need not be linked.
target_compile_definitions(lithe_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# For programs that also build without it.
target_compile_definitions(lithe_mpi INTERFACE LITHE_HAS_MPI)
