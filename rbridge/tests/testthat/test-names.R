test_that("augment gives each row its own scores, and refuses other data", {
  skip_if_not_installed("broom")
  fit <- fit_projector(USArrests, 2, scale = TRUE)
  sorted <- broom::augment(fit, USArrests[order(USArrests$Murder), ])
  expect_equal(sorted$.fittedPC1, unname(fit$x[sorted$.rownames, 1]))
  expect_refusal(broom::augment(fit, cars), "lacks the fitted column")
  expect_refusal(broom::augment(fit, USArrests, type = "x"), "no argument 'type'")
})

test_that("bounds and bases go by name, and results by the caller's order", {
  fit <- bayes_pca(air, 2, scale = TRUE)
  named <- impute_pca(fit, air, bounds = list(c(Temp = 50, Wind = 0, Solar.R = 0, Ozone = 0), Inf))
  expect_equal(named, impute_pca(fit, air, bounds = c(0, Inf)))
  expect_equal(impute_pca(fit, air[4:1]), impute_pca(fit, air)[, 4:1])
  expect_equal(residuals(fit, air[4:1]), residuals(fit, air)[, 4:1])
  expect_lt(sin_theta(fit, fit$rotation[4:1, ]), 1e-12)
})

test_that("a class that declares a value missing is believed", {
  registerS3method("is.na", "coded", function(x) unclass(x) == 99)
  coded <- USArrests
  coded$Murder <- structure(replace(coded$Murder, 1:5, 99), class = "coded")
  expected <- bayes_pca(replace(USArrests, cbind(1:5, 1), NA), 1)
  expect_equal(bayes_pca(coded, 1)$x, expected$x)
  expect_equal(bayes_pca(~., coded, 1)$x, expected$x)
})

test_that("a matrix column keeps the names that prcomp gives it", {
  data <- data.frame(id = 1:50, row.names = state.name)
  data$spc <- `colnames<-`(as.matrix(USArrests), c(405, 410, 415, 420))
  fit <- fit_projector(~spc, data, 2, alpha = 0)
  expected <- aligned_prcomp(fit, ~spc, data)
  expect_equal(fit$rotation, expected$rotation[, 1:2])
  expect_equal(predict(fit, data), expected$x[, 1:2])
})

test_that("na.exclude keeps every row's place", {
  fit <- fit_projector(~., air, 2, alpha = 0, na.action = na.exclude)
  expect_equal(fit$x, aligned_prcomp(fit, ~., air, na.action = na.exclude)$x[, 1:2])
  expect_equal(is.na(residuals(fit)[, 4]), !complete.cases(air), ignore_attr = TRUE)
  expect_equal(bootstrap_pca(fit, air, 5)$n_rows, 111)
})

test_that("a formula fit of some rows goes on with the whole data", {
  formula <- ~ Ozone + Wind + Temp
  fit <- fit_projector(formula, airquality, 1,
    subset = Day > 5, na.action = na.omit, groups = Month
  )
  kept <- subset(airquality, Day > 5 & !is.na(Ozone))
  expect_equal(fit$path, fit_projector(formula, kept, 1, groups = kept$Month)$path)
  expect_equal(bootstrap_pca(fit, airquality, 5, groups = Day)$n_units, 26)
  expect_equal(bootstrap_pca(fit, kept, 5)$n_units, 5)
  expect_equal(
    choose_rank(formula, airquality, subset = Day > 5, na.action = na.omit, seed = 1),
    choose_rank(kept[c(1, 3, 4)], seed = 1)
  )
  skip_if_not_installed("broom")
  expect_equal(broom::augment(fit, airquality)$.fittedPC1[as.integer(rownames(kept))], c(fit$x))
})

test_that("compare_pca hands its methods the columns' names", {
  by_formula <- function(x, rank) fit_projector(~., data = x, rank = rank, alpha = 0)
  result <- compare_pca(USArrests, 1, methods = list(formula = by_formula), repeats = 2)
  expect_equal(result$loss[2, ], result$loss[1, ])
})

test_that("sparse data is read as it is said to be, and long labels are sorted", {
  skip_if_not_installed("Matrix")
  counts <- as.matrix(USArrests %/% 10)
  stored <- Matrix::Matrix(counts, sparse = TRUE)
  fit <- fit_projector(counts, 2, alpha = 0)
  expect_refusal(predict(fit, stored), 'absent = "zero"')
  expect_equal(predict(fit, stored, absent = "zero"), fit$x)
  expect_equal(predict(fit_projector(stored, 2, alpha = 0, absent = "zero"), stored), fit$x)
  new <- from_long(data.frame(row = "new", column = c("Rape", "Murder"), value = c(2, 1)))
  expect_equal(c(predict(fit, new)), c(predict(fit, c(1, NA, NA, 2))))
  long <- data.frame(row = 1, column = c(10, 18, 2), value = c(2, 3, 1))
  expect_equal(c(from_long(long, dense = TRUE)), 1:3)
})

test_that("land stays blank", {
  x <- simulate_sample(0.8^abs(outer(1:12, 1:12, "-")), 40, seed = 1)
  x[, 2] <- NA
  fit <- fit_projector(x, 1, layout = c(3, 4))
  expect_equal(is.na(impute_pca(fit, x)), is.na(x))
  expect_equal(which(is.na(suppressWarnings(confint(bootstrap_pca(fit, x, 10)))$lower)), 2)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_no_warning(plot(fit, "loadings"))
})
