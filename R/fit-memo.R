# A fit is a plain list, so what its methods work out at great cost is kept here for the session,
# under a hash of all that it depends on. The values are small.
memo <- new.env(parent = emptyenv())
most_remembered <- 256

# `value` is evaluated only where nothing is known under `key`.
remembered <- function(key, value) {
  name <- cli::hash_obj_md5(key)
  if (is.null(memo$values[[name]])) {
    force(value)
    memo$values <- utils::tail(replace(as.list(memo$values), name, list(value)), most_remembered)
  }
  memo$values[[name]]
}
