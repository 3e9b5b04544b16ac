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

# The multinomial as expectation propagation sees it. Let u be a class's linear predictor less the
# mean of the others'. Given the others, the class is binomial, and its log odds are u plus an
# offset. The prior variance of u is n / (n - 1) times a linear predictor's, for n classes. With two
# classes this is exactly the binomial.
class_loss <- function(n_classes) {
  binomial <- deviance_loss(stats::binomial())
  share <- (n_classes - 1) / n_classes
  rows <- function(design) {
    list(response = design$y, offset = -log(n_classes - 1), start = 2 * (design$y - 1 / n_classes))
  }
  given_others <- function(rows, u) {
    eta <- share * (u - rowMeans(u))
    odds <- exp(eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))])
    others <- pmax(rowSums(odds) - odds, 1e-12)
    rows$offset <- c(log(odds / others) - eta / share)
    replace(rows, "weights", list(rep_len(rows$weights, length(u))))
  }
  utils::modifyList(binomial, list(rows = rows, given_others = given_others, penalty_share = share))
}
