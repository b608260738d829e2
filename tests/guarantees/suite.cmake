lithe_test(guarantees lithe_training nlohmann_json::nlohmann_json)
if(TARGET test-guarantees)
  target_sources(test-guarantees PRIVATE training/support.cc)
  # The tests count allocations. _Znwm is operator new.
  target_link_options(
    test-guarantees PRIVATE
    LINKER:--wrap=malloc,--wrap=mmap,--wrap=_Znwm,--wrap=_ZnwmSt11align_val_t)
endif()
