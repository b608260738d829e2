#!/bin/bash
# curves-svg.sh <curves.html >curves.svg: sets the charts of a page that Fit
# wrote side by side in one picture, which Markdown can show.
set -euo pipefail

awk '
  /^<style>/, /^<\/style>/ {
    if (/^(text|line|path|circle|\.training|\.validation)/) style = style $0 "\n"
  }
  /^<figure>/ {
    split($0, caption, /<\/?b>/)
    left = 520 * count++
    charts = charts "<text x=\"" left + 70 "\" y=\"22\" font-weight=\"bold\">" caption[2] "</text>\n"
  }
  /^<svg /, /<\/svg>/ {
    sub(/^<svg /, "<svg x=\"" left "\" y=\"25\" width=\"520\" height=\"320\" ")
    sub(/<\/figure>/, "")
    charts = charts $0 "\n"
  }
  END {
    if (!count) {
      print "The input has no chart." >"/dev/stderr"
      exit 1
    }
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d 345\" font-family=\"sans-serif\">\n", 520 * count
    printf "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n", style, charts
  }'
