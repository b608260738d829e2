lithe_sources(attention_sources attention)
target_sources(lithe_runtime PRIVATE ${attention_sources})
lithe_level_sources(attention/levels)
