# Names at once all the Debian packages that a build by pip lacks. It looks for
# their files, so other systems pass too. It runs before any compiler does.

set(llvm /usr/lib/llvm-22)
set(missing)

# lithe_need(<package> <program | file> <name>)
function(lithe_need package kind name)
  if(kind STREQUAL program)
    find_program(found ${name} PATHS ${llvm}/bin NO_CACHE)
  else()
    find_file(found ${name} NO_CACHE PATHS ${CMAKE_PREFIX_PATH} ${llvm} /usr /usr/local
              PATH_SUFFIXES include)
  endif()
  if(NOT found)
    set(missing ${missing} ${package} PARENT_SCOPE)
  endif()
endfunction()

lithe_need(clang-22 program clang++-22)
lithe_need(lld-22 program ld.lld)
lithe_need(llvm-22-dev file llvm/IR/Module.h)
lithe_need(libmlir-22-dev file mlir/IR/Operation.h)
lithe_need(mlir-22-tools program mlir-tblgen)
lithe_need(libabsl-dev file absl/status/status.h)
lithe_need(libprotobuf-dev file google/protobuf/message_lite.h)
lithe_need(protobuf-compiler program protoc)
lithe_need(libcsv-dev file csv.h)
lithe_need(libeigen3-dev file eigen3/Eigen/Core)
lithe_need(nlohmann-json3-dev file nlohmann/json.hpp)
lithe_need(libzstd-dev file zstd.h)
lithe_need(zlib1g-dev file zlib.h)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('include'))"
  OUTPUT_VARIABLE python_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS ${python_headers}/Python.h)
  list(APPEND missing python3-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR
          "Lithe cannot be built, because these Debian packages are missing:\n"
          "  sudo apt-get install ${missing}\n"
          "Debian 12 has LLVM 22 in bookworm-security. For distributed training, "
          "also install libopenmpi-dev and openmpi-bin.")
endif()
