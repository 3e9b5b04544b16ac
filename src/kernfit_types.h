#pragma once

// The bindings only convert and call, so they are compiled for size. Rcpp's generated glue includes
// this file by its name.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("Os")
#endif
