lithe_library(lithe_training FOLDERS . fit
              PUBLIC lithe_compiler lithe_data
              PRIVATE absl::inlined_vector absl::str_format absl::strings
                      $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
lithe_precompile(lithe_training)

# Fit compares the traces of two runs only if the same sources made them.
lithe_add_digest(lithe_training kTracerDigest ../dialects/lithe/*
                 ../compiler/function/* ../compiler/masks/* ../compiler/ops/*
                 ../compiler/tracer/* *.cc)
