lithe_library(lithe_specs FOLDERS .
              PUBLIC absl::status absl::statusor absl::span absl::strings)
