destination: local/site

template:
  bootstrap: 5

reference:
  - title: Kernels
    desc: Each kernel knows whether it is non-negative, positive definite, or both.
    contents:
      - starts_with("k_")
      - is_nonnegative
      - gram
      - plot.kernfit_kernel
  - title: Local averages
    desc: Methods that use a non-negative kernel as a weight.
    contents:
      - kernel_smooth
      - kernel_knn
      - matches("kernel_density")
  - title: Graphs
    desc: Methods that use a non-negative kernel as the weights of edges.
    contents:
      - matches("spectral_")
      - label_propagate
      - plot.kernfit_graph
  - title: Ridge and its relatives
    desc: Methods that use a positive-definite kernel as an inner product.
    contents:
      - kernel_ridge
      - kernfit_terms
      - kernfit_solvers
      - rkhs_norm
      - kernel_features
      - matches("kernel_svm")
      - matches("kernel_perceptron")
      - matches("kernel_pca")
  - title: Data, tuning and control
    contents:
      - kernfit_data
      - starts_with("bw_")
      - cv_folds
      - noise_constant
      - kernfit_losses
      - kernel_control
      - kernel_shards
  - title: Using a fit
    contents:
      - kernfit_fits
      - sigma.kernfit
      - matches("kernfit_regression")
      - bandwidth
      - smoother_weights
  - title: Effects and tests
    contents:
      - average_effects
      - partial_dependence
      - anova.kernfit
      - kernel_test
  - title: Teaching
    contents:
      - kernel_explore
      - learning_curve
  - title: With other packages
    contents:
      - ggplots
      - stat_kernel_density
      - tidiers
      - kernfit_margins
      - kernel_ridge_spec

articles:
  - title: Analyses
    navbar: ~
    contents:
      - kernfit
      - effects
      - series-and-maps
      - quantiles-and-classes
  - title: A course in kernels
    navbar: A course in kernels
    contents:
      - two-kinds
      - bandwidth
      - curse
      - trick
      - large-data
      - graphs
      - other-packages
