weights <- state.x77[, "Population"]

test_that("weighted variances are cov.wt's", {
  for (scale in c(FALSE, TRUE)) {
    expected <- cov.wt(USArrests, weights, cor = TRUE)
    values <- eigen(if (scale) expected$cor else expected$cov)$values[1:2]
    fit <- fit_projector(USArrests, 2, alpha = 0, weights = weights, scale = scale)
    expect_equal(fit$variances, values)
    expect_equal(fit$center, expected$center)
    expect_equal(bayes_pca(USArrests, 2, weights = 7 * weights, scale = scale)$variances, values)
  }
})

test_that("a formula finds its weights in the data, and subsets them with it", {
  data <- cbind(air, w = seq_len(153))
  kept <- complete.cases(air[1:3]) & air$Temp > 70
  fit <- bayes_pca(~ Ozone + Solar.R + Wind, data, 1,
    weights = w, subset = Temp > 70, na.action = na.omit
  )
  expect_equal(fit$rotation, bayes_pca(air[kept, 1:3], 1, weights = which(kept))$rotation)
  expect_equal(predict(fit, air[kept, ]), fit$x)
  data$w[1] <- NA
  expect_refusal(bayes_pca(~ Ozone + Wind, data, 1, weights = w, na.action = na.omit), "row 1 is")
})

test_that("bad weights are refused, and a refit needs them again", {
  expect_refusal(fit_projector(USArrests, 1, weights = -weights), "not negative")
  expect_refusal(choose_rank(USArrests, weights = 0 * weights), "all zero")
  expect_refusal(bayes_pca(USArrests, 1, weights = state.region), "numeric")
  fit <- fit_projector(USArrests, 1, weights = weights)
  expect_refusal(refit(fit, USArrests), "weights = NULL")
  expect_equal(refit(fit, USArrests, weights = weights)$rotation, fit$rotation)
  expect_null(refit(fit, USArrests, weights = NULL)$weights)
  expect_length(bootstrap_pca(fit, USArrests, 10)$angles, 10)
})

test_that("center and scale may be vectors, as for prcomp", {
  center <- vapply(USArrests, median, 0)
  scale <- sqrt(vapply(USArrests, sd, 0))
  fit <- fit_projector(USArrests, 2, alpha = 0, center = rev(center), scale = unname(scale))
  expected <- aligned_prcomp(fit, USArrests, center = center, scale. = scale)
  expect_equal(fit$x, expected$x[, 1:2])
  expect_equal(fit[c("center", "scale")], unclass(expected)[c("center", "scale")])
  expect_equal(predict(refit(fit, USArrests), USArrests), fit$x)
  expect_refusal(fit_projector(USArrests, 2, scale = 1:3), "each of the 4 columns")
})

test_that("strata and simultaneous intervals reach the bootstrap", {
  fit <- fit_projector(USArrests, 1, weights = weights)
  boot <- bootstrap_pca(fit, USArrests, 30, strata = state.region)
  expect_equal(boot$n_strata, 4)
  joint <- confint(boot, simultaneous = TRUE)
  expect_true(all(joint$lower < confint(boot)$lower))
  expect_output(print(joint), "simultaneous")
})

test_that("large numbers stay apart as labels", {
  fit <- fit_projector(USArrests, 1, alpha = 0)
  expect_equal(bootstrap_pca(fit, USArrests, 5, groups = 1e15 + rep(1:10, 5))$n_units, 10)
})
