# Run as a script. USES is a program with an FFT and a Cholesky factorisation,
# and PLAIN one with neither.
function(expect program wanted)
  file(STRINGS ${program} found REGEX "lithe_(eigen|pocketfft)")
  string(REGEX MATCHALL "lithe_(eigen|pocketfft)" found "${found}")
  list(REMOVE_DUPLICATES found)
  if(NOT found STREQUAL wanted)
    message(FATAL_ERROR "${program} has '${found}', not '${wanted}'")
  endif()
endfunction()

expect(${USES} lithe_pocketfft)
expect(${PLAIN} "")
