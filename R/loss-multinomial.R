# The deviance of classes whose probabilities are the softmax of one linear predictor each.
multinomial_loss <- function() {
  list(
    measure = "mean deviance",
    quadratic = FALSE,
    rows = function(design) {
      response <- unname(response_matrix(design$y))
      list(
        response = response,
        weights = design_weights(design),
        start = response - rowMeans(response)
      )
    },
    value = function(rows, eta) {
      -2 * rows$weights * log(pmax.int(rowSums(softmax(eta) * rows$response), .Machine$double.xmin))
    },
    # The classes are coupled, and the diagonal's multiple makes it exact for two of them.
    derivatives = function(rows, eta) {
      chances <- softmax(eta)
      list(
        gradient = rows$weights * (chances - rows$response),
        weights = rows$weights * chances * (1 - chances) * ncol(eta) / (ncol(eta) - 1),
        curvature = function(v) rows$weights * chances * (v - rowSums(chances * v))
      )
    },
    inverse_link = softmax,
    dispersion = function(design) 1 / mean_count(design)
  )
}

softmax <- function(eta) {
  odds <- exp(eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))])
  odds / rowSums(odds)
}

is_multinomial <- function(family) identical(family$family, "multinomial")
