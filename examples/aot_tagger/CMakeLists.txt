add_executable(export-tagger export_tagger.cc)
target_link_libraries(export-tagger PRIVATE Lithe::lithe)
lithe_add_library(tagger EXPORTER export-tagger STANDALONE)

# The shared flags are compiled again, since their library links the compiler.
add_executable(example-aot-tagger train.cc ../common/program.cc
                                  ../tagger/corpus.cc ../tagger/text.cc)
target_include_directories(
  example-aot-tagger
  PRIVATE $<TARGET_PROPERTY:lithe_training,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(example-aot-tagger PRIVATE tagger)
