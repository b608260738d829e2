lithe_library(lithe_data FOLDERS datasets history preprocessing readers
              PUBLIC lithe_runtime
              PRIVATE absl::strings absl::str_format ${CSV_LIBRARY})
lithe_precompile(lithe_data)
