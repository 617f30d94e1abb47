estimators <- list(fit_projector, bayes_pca, opw_pca, prime_pca, correlation_pca)

test_that("airquality fits as it is", {
  for (estimator in estimators) {
    fit <- estimator(air, 2, scale = TRUE)
    expect_equal(fit$center[["Ozone"]], 42, tolerance = 0.02)
    expect_equal(rownames(fit$x), rownames(air))
    expect_true(all(is.finite(fit$x)))
  }
})

test_that("every container gives the clean matrix's answer", {
  skip_if_not_installed("bit64")
  skip_if_not_installed("data.table")
  frame <- cbind(air, hot = replace(air$Temp > 80, 3, NA))
  clean <- sapply(frame, as.double)
  expected <- bayes_pca(clean, 2)$rotation
  long <- transform(frame, Ozone = bit64::as.integer64(Ozone))
  nested <- data.frame(Ozone = I(clean[, 1, drop = FALSE]), frame[-1])
  for (x in list(frame, long, nested, tibble::as_tibble(frame), data.table::as.data.table(long))) {
    expect_no_warning(expect_equal(bayes_pca(x, 2)$rotation, expected))
  }
  whole <- as.matrix(air[-3])
  expect_type(whole, "integer")
  expect_equal(bayes_pca(whole, 1)$x, bayes_pca(whole + 0, 1)$x)
  expect_no_warning(reconstruction_loss(fit_projector(clean, 2, validation = clean), clean))
})

test_that("bad input is refused by name, in R's terms", {
  expect_refusal(fit_projector(iris, 2), "'Species'.*Leave it out")
  expect_refusal(fit_projector(cbind(air, day = Sys.Date()), 2), "'day'")
  expect_refusal(fit_projector(as.matrix(iris), 2), "character matrix")
  expect_refusal(fit_projector(replace(diag(4), 7, Inf), 1), "row 3, column 2")
  expect_refusal(bayes_pca(cbind(air, none = NA), 2), "'none'")
  expect_refusal(fit_projector(cbind(air, "=True" = 1), 2, scale = TRUE), "'=True'.*scale = FALSE")
  expect_refusal(fit_projector(USArrests, 2.5), "largest possible rank is 4")
  expect_refusal(fit_projector(USArrests, 2, center = NA), "TRUE or FALSE")
  expect_refusal(fit_projector(USArrests, 2, scale. = TRUE), "without the dot")
  expect_refusal(fit_projector(USArrests, 2, groups = c(NA, 2:50)), "missing labels")
  expect_refusal(attenuate(matrix(c(1, 2, 2, 1), 2), 0.5), "semi-definite")
  refusal <- tryCatch(fit_projector(USArrests, 9), error = identity)
  expect_equal(conditionCall(refusal), quote(fit_projector(USArrests, 9)))
})

test_that("warnings are classed conditions", {
  expect_warning(prime_pca(air, 1, max_iter = 1), class = "attenpca_convergence_warning")
})

test_that("shapes survive at length one", {
  fit <- fit_projector(USArrests, 1, alpha = c(0.3, 0.6))
  expect_equal(dim(fit$rotation), c(4, 1))
  expect_equal(dim(predict(fit, USArrests[1, ])), c(1, 1))
  expect_equal(unname(predict(fit, unlist(USArrests[1, 4:1]))), unname(fit$x[1, , drop = FALSE]))
  expect_equal(dim(fit_projector(USArrests[1:3, ], 1)$x), c(3, 1))
  expect_lt(sin_theta(fit, fit$rotation[, 1]), 1e-12)
  lone <- fit_projector(USArrests[1], 1)
  expect_equal(predict(lone, USArrests), lone$x)
  boot <- bootstrap_pca(fit, USArrests, n_resamples = 20)
  expect_equal(dim(confint(boot)$lower), c(4, 1))
  expect_equal(nrow(interval_table(confint(boot, "variances"))), 1)
  expect_equal(dim(impute_pca(fit, USArrests[1, ], draws = 1)[[1]]), c(1, 4))
})

test_that("new rows are matched by name, and names stay text", {
  names <- c("Gr\u00f6\u00dfe", "\u4f53\u91cd", "a b", "<b>50%_x")
  x <- stats::setNames(USArrests, names)
  fit <- fit_projector(x, 2)
  expect_equal(rownames(fit$rotation), names)
  expect_equal(loadings_table(fit)$column, names)
  expect_equal(predict(fit, cbind(state = rownames(x), x[4:1])), fit$x)
  expect_refusal(predict(fit, x[-3]), "'a b'")
  expect_refusal(predict(fit, cbind(x, x[3])), "repeated")
  expect_equal(rownames(fit_projector(~., x[3:4], 1)$rotation), names[3:4])
})

test_that("an empty row has missing scores and is imputed with the centre", {
  x <- rbind(air, NA)
  fit <- bayes_pca(x, 2)
  expect_identical(unname(fit$x[154, ]), c(NA_real_, NA_real_))
  expect_equal(impute_pca(fit, x)[154, ], fit$center)
})

test_that("stored entries of sparse matrices are the observed cells", {
  skip_if_not_installed("softImpute")
  x <- replace(as.matrix(air), 1, 0)
  cells <- which(!is.na(x), arr.ind = TRUE)
  expected <- unname(bayes_pca(x, 2)$rotation)
  triplets <- Matrix::sparseMatrix(cells[, 1], cells[, 2], x = x[cells], repr = "T")
  long <- data.frame(row = cells[, 1], column = cells[, 2], value = x[cells])
  incomplete <- softImpute::Incomplete(cells[, 1], cells[, 2], x[cells])
  for (given in list(triplets, incomplete, from_long(long))) {
    expect_equal(unname(bayes_pca(given, 2)$rotation), expected)
  }
  expect_refusal(fit_projector(triplets, 2), "two readings")
  expect_refusal(from_long(long[c(1, 2, 1), ]), "row '1', column '1' more than once")
  twice <- Matrix::sparseMatrix(c(1, 2, 2), c(1, 2, 2), x = 1:3, repr = "T")
  expect_refusal(bayes_pca(twice, 1), "row 2, column 2 more than once")
})

test_that("a layout's first axis is the fastest", {
  set.seed(1)
  cov <- crossprod(matrix(rnorm(60), 10))
  # On a 2 x 3 grid, cells 1, 3 and 5 each have their neighbour below at lag (1, 0).
  expect_equal(attenuate(cov, 1, layout = c(2, 3))[1, 2], mean(cov[cbind(c(1, 3, 5), c(2, 4, 6))]))
  expect_equal(fit_projector(matrix(rnorm(120), 20), 1, layout = c(2, 3))$settings$layout, c(2, 3))
})

test_that("indices count from one", {
  fit <- bayes_pca(air, 2)
  expect_equal(predict_cells(fit, air, 5, 1), impute_pca(fit, air)[[5, 1]])
  expect_equal(predict_cells(fit, air, "5", "Ozone"), impute_pca(fit, air)[[5, 1]])
  expect_refusal(predict_cells(fit, air, 0, 1), "from 1 to 153")
})
