# Likely periods of `y` along `x`: the highest peaks of a periodogram, and multiples of the first in
# case it is a harmonic. The rows are binned, so that any spacing takes one fast transform.
periodogram_peaks <- function(x, y, weights, n_peaks = 3) {
  limits <- range(without_far_outliers(x))
  usual <- x >= limits[1] & x <= limits[2]
  place <- (x[usual] - limits[1]) / diff(limits)
  # A cycle needs two rows, and is seen at least twice.
  most_cycles <- min(0.5 / stats::median(diff(sort(unique(place)))), 2^15)
  if (most_cycles < 3) {
    return(diff(limits) * c(0.5, 1, 2))
  }
  trend <- stats::lm.wfit(outer(place - 0.5, 0:2, `^`), y[usual, , drop = FALSE], weights[usual])
  bins <- round(place * round(8 * most_cycles))
  binned <- matrix(0, stats::nextn(8 * (max(bins) + 1)), ncol(y))
  binned[sort(unique(bins)) + 1, ] <- rowsum(weights[usual] * trend$residuals, bins)
  cycles <- (seq_len(nrow(binned)) - 1) * max(bins) / nrow(binned)
  seen <- which(cycles >= 1.5 & cycles <= most_cycles)
  power <- rowSums(Mod(stats::mvfft(binned)[seen, , drop = FALSE])^2)
  peaks <- which(power >= c(power[-1], 0) & power >= c(0, power[-length(power)]))
  # A wandering trend has most of its power at long periods, so peaks are also ranked against that.
  highest <- function(power) utils::head(peaks[order(-power[peaks])], n_peaks)
  background <- stats::runmed(power, min(161, 2 * ((length(power) - 1) %/% 2) + 1), "constant")
  periods <- diff(limits) / cycles[seen][c(rbind(highest(power / background), highest(power)))]
  periods <- c(periods, outer(2:3, periods[1:2]))
  periods <- periods[periods <= diff(limits)]
  periods[!duplicated(round(4 * diff(limits) / periods))]
}
