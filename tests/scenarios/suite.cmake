lithe_test(scenarios Lithe::lithe)
if(TARGET test-scenarios)
  target_sources(test-scenarios PRIVATE conformance/ahead_of_time.cc)
endif()
