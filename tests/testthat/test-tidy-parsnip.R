skip_if_not_installed("parsnip", "1.1.0")

test_that("the engine gives the fitter's own predictions", {
  spec <- kernel_ridge_spec(penalty = 0.01, bandwidth = 3)
  expect_output(print(spec), "Kernel Ridge")
  spec <- parsnip::set_engine(spec, "kernfit", kernel = k_matern())
  weights <- seq_len(nrow(iris))
  formula <- Sepal.Length ~ Petal.Width + Species
  model <- parsnip::fit(spec, formula, iris, case_weights = hardhat::importance_weights(weights))
  direct <- kernel_ridge(formula, iris, weights, kernel = k_matern(3), lambda = 0.01)
  new <- iris[c(1, 60, 120), ]
  expect_equal(predict(model, new)$.pred, unname(predict(direct, new)))
  for (type in c("conf", "pred")) {
    limits <- predict(model, new, type = paste0(type, "_int"), level = 0.8)
    expected <- predict(direct, new, interval = type, level = 0.8)
    expect_equal(unname(as.matrix(limits)), unname(expected[, c("lwr", "upr")]))
  }
})

test_that("a classification has classes and probabilities", {
  spec <- kernel_ridge_spec("classification", penalty = 0.001, bandwidth = 2)
  model <- parsnip::fit_xy(spec, iris[1:4], iris$Species)
  expect_gt(mean(predict(model, iris)$.pred_class == iris$Species), 0.95)
  probabilities <- predict(model, iris[60, ], type = "prob")
  expect_named(probabilities, paste0(".pred_", levels(iris$Species)))
  expect_equal(sum(probabilities), 1)
})

test_that("a workflow exposes both parameters, and takes values for them", {
  skip_if_not_installed("workflows")
  skip_if_not_installed("dials")
  spec <- kernel_ridge_spec(penalty = hardhat::tune(), bandwidth = hardhat::tune())
  parameters <- hardhat::extract_parameter_set_dials(workflows::workflow(mpg ~ wt + qsec, spec))
  grid <- dials::grid_regular(parameters, levels = 3)
  expect_equal(unique(grid$bandwidth), 10^c(-0.5, 0.5, 1.5))

  chosen <- workflows::workflow(mpg ~ wt + qsec, update(spec, grid[5, ]))
  model <- parsnip::fit(chosen, mtcars)
  direct <- kernel_ridge(mpg ~ wt + qsec, mtcars, bandwidth = sqrt(10), lambda = 1e-5)
  expect_equal(predict(model, mtcars)$.pred, unname(fitted(direct)))
})

test_that("the model is registered whichever package loads first", {
  skip_if_not_installed("callr")
  for (order in list(c("kernfit", "parsnip"), c("parsnip", "kernfit"))) {
    engines <- callr::r(
      function(order) {
        lapply(order, loadNamespace)
        parsnip::show_engines("kernel_ridge_spec")$mode
      },
      list(order)
    )
    expect_setequal(engines, c("regression", "classification"))
  }
})

test_that("a support vector machine has a spec, with a cost to tune", {
  spec <- kernel_svm_spec(cost = 1, bandwidth = 2)
  expect_output(print(spec), "Support Vector")
  model <- parsnip::fit(update(spec, cost = 10), Species ~ ., iris)
  direct <- kernel_svm(Species ~ ., iris, bandwidth = 2, cost = 10)
  expect_identical(predict(model, iris)$.pred_class, unname(fitted(direct)))
  expect_equal(predict(model, iris, "prob")[[2]], unname(predict(direct, iris, "prob")[, 2]))
  model <- parsnip::fit(kernel_svm_spec("regression"), mpg ~ wt, mtcars)
  expect_equal(predict(model, mtcars)$.pred, unname(fitted(kernel_svm(mpg ~ wt, mtcars))))
  skip_if_not_installed("dials")
  tuned <- hardhat::extract_parameter_set_dials(kernel_svm_spec(cost = hardhat::tune()))
  expect_identical(tuned$name, "cost")
})
