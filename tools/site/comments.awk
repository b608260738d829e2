# Shows Doxygen a header's plain comments as documentation, line for line.

# Outside backquotes, what Doxygen would take for a tag or a command stays text.
function text(line,    parts, count, i, joined) {
  count = split(line, parts, "`")
  for (i = 1; i <= count; i++) {
    if (i > 1) quoted = !quoted
    if (!quoted) gsub(/[<>@#\\]/, "\\\\&", parts[i])
    joined = joined (i > 1 ? "`" : "") parts[i]
  }
  return joined
}

# An indented part of a comment is code.
code != ($0 ~ /^ *\/\/   /) { code = !code; print "/// " (code ? "@code" : "@endcode") }

/NOLINT|IWYU|clang-format|\/\/ namespace|^#endif/ { print; next }

match($0, /^ *\/\//) {
  line = substr($0, RLENGTH + 1)
  print (NR == 1 ? "/// @file\n" : "") "///" (code ? line : text(line))
  next
}

{ quoted = 0 }
match($0, /  \/\/ /) { print substr($0, 1, RSTART) "///< " text(substr($0, RSTART + RLENGTH)); next }

NR == 1 { sub(/^\/\*/, "/** @file\n *") }
!sub(/^\/\* /, "/** ") && !sub(/^  \/\* /, "  /** ") { sub(/ \/\* /, " /**< ") }
{ print }
