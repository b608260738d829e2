# A project of its own, which trains one model by JIT and ahead of time:
#
#   cmake -S . -B build && cmake --build build && ctest --test-dir build
#
# It finds an installed Lithe, or fetches one if given -DLITHE_GIT_URL=URL.

cmake_minimum_required(VERSION 3.25)
project(LitheConsumer LANGUAGES CXX)

if(LITHE_GIT_URL)
  include(FetchContent)
  set(LITHE_GIT_TAG origin/HEAD CACHE STRING "The branch or commit to fetch")
  FetchContent_Declare(Lithe GIT_REPOSITORY ${LITHE_GIT_URL}
                       GIT_TAG ${LITHE_GIT_TAG})
  FetchContent_MakeAvailable(Lithe)
else()
  find_package(Lithe 0.1 REQUIRED COMPONENTS compiler)
endif()

add_executable(train_jit train_jit.cc)
target_link_libraries(train_jit PRIVATE Lithe::lithe)

add_executable(export_model export_model.cc)
target_link_libraries(export_model PRIVATE Lithe::lithe)
lithe_add_library(classifier EXPORTER export_model)
add_executable(train_aot train_aot.cc)
target_link_libraries(train_aot PRIVATE classifier Lithe::data)

add_executable(plain_cpp plain_cpp.cc)
target_link_libraries(plain_cpp PRIVATE Lithe::lithe)
target_compile_options(plain_cpp PRIVATE -Wall -Wextra -Wconversion -Werror)
# Otherwise warnings inside Lithe's headers would be hidden.
set_target_properties(plain_cpp PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)

enable_testing()
add_test(NAME plain-cpp COMMAND plain_cpp)
add_test(NAME jit COMMAND train_jit)
add_test(NAME ahead-of-time COMMAND train_aot)
