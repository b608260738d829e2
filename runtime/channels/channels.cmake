target_sources(lithe_runtime PRIVATE channels/routines.cc channels/windows.cc)
lithe_level_sources(channels/levels)
