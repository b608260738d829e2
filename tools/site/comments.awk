# Shows Doxygen a header's plain comments as documentation, line for line.

# Outside backquotes, what Doxygen would take for a tag or a command stays text.
function text(line,    parts, count, i, joined) {
  count = split(line, parts, "`")
  for (i = 1; i <= count; i++) {
    if (i > 1) quoted = !quoted
    if (!quoted && line !~ /^   /) gsub(/[<>@#\\]/, "\\\\&", parts[i])
    joined = joined (i > 1 ? "`" : "") parts[i]
  }
  return joined
}

/NOLINT|IWYU|clang-format|\/\/ namespace|^#endif/ { print; next }

match($0, /^ *\/\//) {
  line = substr($0, RLENGTH + 1)
  # Markdown's code is indented further than a comment's.
  print "///" (NR == 1 ? " @file @brief" : line ~ /^   / ? "  " : "") text(line)
  next
}

{ quoted = 0 }
match($0, /  \/\/ /) { print substr($0, 1, RSTART) "///< " text(substr($0, RSTART + RLENGTH)); next }

NR == 1 { sub(/^\/\*/, "/** @file @brief") }
!sub(/^\/\* /, "/** ") && !sub(/^  \/\* /, "  /** ") { sub(/ \/\* /, " /**< ") }
{ print }
