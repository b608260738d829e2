"""Writes Python's side of Lithe's public headers: typed Python source, and the C++ thunks that it calls.

`headers` reads the declarations through libclang, `api` decides what each becomes, and `thunks` and `wrappers` write
the two languages. `rules` has the names and the exceptions.
"""
