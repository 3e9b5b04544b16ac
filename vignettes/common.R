# The look that the vignettes share.

knitr::opts_chunk$set(
  collapse = TRUE,
  comment = "#>",
  fig.width = 7,
  fig.height = 3.4,
  fig.retina = 1,
  dpi = 96,
  dev.args = list(pointsize = 11),
  margins = TRUE
)
knitr::knit_hooks$set(margins = function(before) {
  if (before) {
    graphics::par(mar = c(3.4, 4.1, 3, 0.8), mgp = c(2, 0.5, 0), tcl = -0.3, bty = "l")
    graphics::par(font.main = 1, cex.main = 1.1, cex.axis = 0.85)
  }
})
# Figures with a palette are half the size, which keeps the tarball within CRAN's 5 MB.
if (nzchar(Sys.which("pngquant"))) {
  knitr::knit_hooks$set(pngquant = knitr::hook_pngquant)
  knitr::opts_chunk$set(pngquant = "--nofs")
}
grDevices::palette(c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"))
set.seed(1)
