# These round only where the source says so, which gives a column the same bits
# in any lane.
lithe_sources(linalg_sources linalg)
lithe_sources(eigen_sources linalg/eigen)
target_sources(lithe_runtime PRIVATE ${linalg_sources} ${eigen_sources})
set_source_files_properties(${linalg_sources}
                            PROPERTIES COMPILE_OPTIONS "-ffp-contract=off")
set_source_files_properties(${linalg_sources} ${eigen_sources}
                            PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# Under a namespace of its own, the linker cannot mix this Eigen with a user's,
# whose flags may give it another alignment.
get_target_property(eigen_folder Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
set_source_files_properties(
  ${eigen_sources}
  PROPERTIES COMPILE_OPTIONS "-g0;-isystem${eigen_folder}"
             COMPILE_DEFINITIONS
             "Eigen=lithe_eigen;EIGEN_MPL2_ONLY;EIGEN_DONT_PARALLELIZE;EIGEN_NO_DEBUG")
