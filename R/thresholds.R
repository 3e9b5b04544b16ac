# The sizes at which a fitter changes its method. They are counts of rows unless they say otherwise,
# so that a choice depends on the problem alone. Limits that refuse work stand beside their errors.

# Ridge's solvers ---------------------------------------------------------------------------------

# A default fit changes its method at five sizes: those of the search's three samples, and these.
#
# Up to here a tuned fit is factorised and scored exactly, because iterations or an approximation
# would save only a fraction of a second.
most_exact_rows_by_choice <- 5000
# A triangle of floats takes 11 GB here, and iterating without it is slow.
most_iterated_rows <- 75000

# A fit at given settings is factorised up to here, where that takes a few seconds.
most_direct_rows <- 12000
# Newton's method and a penalty on the coefficients cost several factorisations.
most_refactorised_rows <- most_exact_rows_by_choice
# Up to here a factorisation takes a few milliseconds, so no lower rank is looked for.
most_full_rank_rows <- 1200
# Beyond one part in this many of the rows, finding a low rank costs much of what it saves.
rows_per_low_rank <- 12
# From here a factorisation in float saves more than its refinement costs.
least_float_rows <- 2500
# With fewer, the Kalman smoother's diffuse start takes up most of the rows.
least_kalman_rows <- 7
# One factorisation costs as much as iterating for one right-hand side in this many rows.
rows_per_right_side <- 600
# A band that is only a plot's default must not take longer than the fit.
most_banded_rows <- 6000

# This many residuals show the noise, or calibrate probabilities, to within a few percent.
most_noise_rows <- 10000

# So many rows of each level estimate the unpenalised functions about as well as all do.
most_trend_rows <- 10000

# In up to so many predictors, a row's nearest neighbours screen it from the others.
most_screened_columns <- 3
# A solver of low rank is quicker than an exact one with this many rows for each centre.
rows_per_centre <- 20

# The ranks that an approximate solver tries. Its preconditioner takes seconds at the last.
automatic_ranks <- c(250L, 500L, 1000L, 2000L, 4000L)
# The same for Vecchia's neighbours. A prediction takes a millisecond at the last.
automatic_neighbors <- c(64L, 128L, 256L)
# Up to this rank, forming the normal equations is cheaper than iterating on them.
most_formed_rank <- 600
# A sample of this many rows for each function estimates them well enough to precondition.
sample_rows_per_function <- 10

# Ridge's tuning ----------------------------------------------------------------------------------

# An exact evaluation costs the cube of the rows. So the wide search has few, the many steps that
# choose a table's form have more, and only the last steps have the most.
first_sample_rows <- 500
middle_sample_rows <- 1200
last_sample_rows <- 2500
# A blend has two parameters for each predictor, and a Newton step costs their cube.
most_blended <- 250
# Fewer observations cannot tell a dispersion from a curve.
least_dispersion_rows <- 12
# Vecchia's likelihood: its `neighbors`, and the `rows` that it scores at each level. In more than a
# few predictors, far more rows lie about as near as the nearest. "some" rows show a kernel's form.
# The last steps take "all", unless an evaluation would pass about ten seconds. They also take more
# neighbours where that is quick, which a smooth function in much noise needs.
likelihood_sizes <- function(n_rows, n_columns, extent) {
  few <- n_columns <= most_screened_columns
  least <- if (few) 64 else 256
  affordable <- 6e8 / least / (8 + n_columns)
  if (extent == "some") {
    list(neighbors = least, rows = min(if (few) 2048 else 4096, affordable))
  } else {
    list(neighbors = max(least, min(256, round(64 * sqrt(4e4 / n_rows)))), rows = affordable)
  }
}
# A few exact scores take about as long as the search on the sample, by least squares and otherwise.
most_scored_rows <- function(quadratic) if (quadratic) most_exact_rows_by_choice else 2500
# The same for an approximate solver, in rows times the rank squared.
most_scored_work <- 1e10
# Held-out rows are lost to the fits that they judge, and cost an exact solver's preconditioner
# their cube.
most_held_rows <- function(primal) if (primal) 20000 else 3000
# The tuning plot's grid of errors takes a second or two here.
most_mapped_rows <- 800
# Ranking more rows would cost more than the search that samples them.
most_ranked_rows <- 100000

# Terms -------------------------------------------------------------------------------------------

# The nodes that each of so many curves starts with. They show about a quarter as many cycles.
curve_node_count <- function(parts) max(600 %/% (parts + 1), 60)
# A curve that needs more takes up to these, at which an evaluation can take a second.
most_curve_nodes <- 1500
# A surface is dense in its nodes, so every row costs their square.
most_surface_nodes <- 500
# An evaluation costs the cube of all the nodes and levels: several seconds here.
most_nodes <- 5000
# Pivoting among more rows than these finds no better centres.
most_pivoted_rows <- 3000
# Up to here, centres that span the whole kernel matrix cost little.
most_spanned_rows <- 600
# A kernel that needs more centres is rough, and the fit is then approximate.
most_spanning_centres <- 2000

# Time series -------------------------------------------------------------------------------------

# Fewer times cannot tell a trend from a level and a noise.
least_series_rows <- 8
# A season keeps so many harmonics whatever the periodogram says, which are all that months have.
first_harmonics <- 6
# These express an hour of a week. A year stops short of 52, where it would repeat the week.
most_season_harmonics <- 200
most_yearly_harmonics <- 40
# The harmonics of all the seasons, at which a pass over the rows takes about a second.
harmonic_budget <- function(n_rows) floor(min(max(sqrt(2.5e8 / n_rows), 24), 80))
# The rows of the search's two stages, whose evaluations take about 0.1 and 1 second.
structural_sizes <- function(n_states) pmax(floor(c(2.5e7, 2.5e8) / (n_states^2 + 1000)), 3000)

# Questions put to a fit --------------------------------------------------------------------------

# An average's variance costs the square of its rows, or for a smoother a pass over the data for
# each.
most_averaged_rows <- c(ridge = 5000, smoother = 2000)
# The covariance of so many rows takes 200 MB, and a few seconds to factorise.
most_joint_rows <- 5000
# marginaleffects predicts again for each function of a fit's error, and so many take a few seconds.
most_remainder_functions <- 300
# Up to here 999 exact permutations take about 15 seconds.
most_tested_rows <- c(same = 20000, independent = 8000)

# The default's noise -----------------------------------------------------------------------------

# The log likelihood that a parameter of the noise must gain. Chance gives so much 1% of the time.
noise_price <- 3.3
# The log evidence that a variance which changes must have. Chance gives so much 1% of the time.
least_spread_evidence <- 2.5
# Fewer rows show nothing of the noise but its size.
least_noise_rows <- 12
# Fewer groups cannot tell their effects from a function.
least_groups <- 20
# Fewer rows cannot tell correlated errors from a function, and more than these add only time.
least_serial_rows <- 30
most_serial_rows <- 400
# On fewer rows at uneven steps, a quick curve often has the signs of correlated errors.
least_uneven_rows <- 150

# Other fitters -----------------------------------------------------------------------------------

# Up to here a local sum is cheap, so it is as good as exact whatever the tolerance.
most_exact_rows <- 1000
# From here a local likelihood is tuned on a grid, where each window holds at least so many rows.
most_ungridded_rows <- 300
least_gridded_window <- 20
# A smoother's scan needs about this many scored rows to find the best bandwidth's neighbourhood.
least_scanned_rows <- 3000
# In three predictors, a pass over this many rows for a few of them is quicker than a grid's sums.
most_passed_rows <- 50000
# A density with counts is tuned on at most so many of its rows' copies.
most_repeated_rows <- 5e6
# Cross-validation of a full bandwidth matrix takes many evaluations, so each scores at most these.
most_metric_rows <- 10000
# The search for neighbours keeps this many for every scored row.
most_neighbors <- 2000L
# A smoother pays for each of these in every local fit.
most_window_neighbors <- 5000
# Each evaluation of the perceptron runs many epochs over a kernel matrix of this size.
most_descent_tuning_rows <- 4000
# A support vector machine's evaluation takes about a second on so many rows.
most_svm_tuning_rows <- 5000
# From so many rows, the share of support vectors is within about a point of the share flagged.
least_uncalibrated_rows <- 1000
# From so many predictors it is quicker to compute the kernel's whole matrix once, which takes 1.6
# GB at the most rows, than to compute the columns that each machine wants.
least_stored_columns <- 100
most_stored_rows <- 20000
# A dense eigenproblem cannot be interrupted, and at this size takes about a second.
most_eigen_size <- 1000
