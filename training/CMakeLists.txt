lithe_library(lithe_training FOLDERS . fit
              PUBLIC lithe_compiler lithe_data
              PRIVATE absl::str_format absl::strings)
