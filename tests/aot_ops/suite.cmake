lithe_test(aot_ops lithe_aot)
if(TARGET test-aot_ops)
  target_sources(test-aot_ops PRIVATE conformance/ahead_of_time.cc)
endif()
