if(NOT TARGET lithe_mpi OR NOT TARGET lithe_training)
  return()
endif()

lithe_sources(sources distributed)
add_executable(test-distributed ${sources})
target_link_libraries(test-distributed PRIVATE lithe_test_main lithe_training
                                               lithe_mpi)
target_precompile_headers(test-distributed REUSE_FROM lithe_test_main)

add_executable(distributed-job distributed/job/main.cc)
target_link_libraries(distributed-job PRIVATE lithe_training lithe_mpi)

add_executable(distributed-lifetimes distributed/lifetimes/main.cc)
target_link_libraries(distributed-lifetimes PRIVATE lithe_mpi MPI::MPI_C)
target_compile_definitions(distributed-lifetimes PRIVATE OMPI_SKIP_MPICXX
                                                         MPICH_SKIP_MPICXX)

add_executable(export-ranked distributed/library/export.cc)
target_link_libraries(export-ranked PRIVATE Lithe::lithe)
lithe_add_library(ranked EXPORTER export-ranked)
add_executable(distributed-client distributed/library/client.c)
set_target_properties(distributed-client PROPERTIES C_STANDARD 99
                                                    LINKER_LANGUAGE CXX)
target_link_libraries(distributed-client PRIVATE ranked Lithe::mpi MPI::MPI_C)

set(launch ${CMAKE_CURRENT_LIST_DIR}/launch.sh)
foreach(ranks 2 3)
  add_test(NAME distributed-${ranks}
           COMMAND ${launch} ${ranks} $<TARGET_FILE:test-distributed>
                   --gtest_brief=1)
  add_test(NAME distributed-library-${ranks}
           COMMAND ${launch} ${ranks} $<TARGET_FILE:distributed-client>)
endforeach()
add_test(NAME distributed-restart
         COMMAND ${CMAKE_CURRENT_LIST_DIR}/restart_test.sh
                 $<TARGET_FILE:distributed-job>)
foreach(case share single thread finalize fork recover)
  add_test(NAME distributed-${case}
           COMMAND ${launch} 2 $<TARGET_FILE:distributed-lifetimes> ${case})
  list(APPEND lifetime_tests distributed-${case})
endforeach()
# A hang is a failure.
set_tests_properties(
  distributed-2 distributed-3 distributed-library-2 distributed-library-3
  distributed-restart ${lifetime_tests}
  PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE})
