off <- function(rule) rule %in% getOption("ablate")
