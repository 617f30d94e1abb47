test_that("mice pools the draws by Rubin's rules", {
  skip_if_not_installed("mice")
  data <- transform(airquality, Month = factor(Month), note = c(NA, "a", "b"))
  fit <- bayes_pca(data[3:1], 1, scale = TRUE)
  draws <- impute_pca(fit, data, draws = 5, auxiliary = data[c("Temp", "Month")], seed = 1)
  mids <- as_mids(draws, data)
  expect_equal(mice::complete(mids, 4)$Ozone, unname(draws[[4]][, "Ozone"]))
  expect_equal(mice::complete(mids, 4)$note, data$note)
  slope <- function(draw) coef(summary(lm(data$Temp ~ draw[, "Ozone"])))[2, 1:2]
  each <- vapply(draws, slope, numeric(2))
  pooled <- mice::pool(with(mids, lm(Temp ~ Ozone)))$pooled[2, ]
  expect_equal(pooled$estimate, mean(each[1, ]))
  expect_equal(pooled$t, mean(each[2, ]^2) + 1.2 * var(each[1, ]))
  expect_refusal(as_mids(draws, data[153:1, ]), "same order")
  expect_refusal(as_mids(draws, data[-1]), "lacks the imputed column 'Ozone'")
})

test_that("an auxiliary factor informs the fill", {
  x <- iris[1:3]
  x[c(TRUE, FALSE), 2:3] <- NA
  fit <- bayes_pca(x, 1)
  error <- function(...) mean((impute_pca(fit, x, ...)[, 3] - iris[, 3])^2)
  expect_lt(error(auxiliary = iris$Species), 0.4 * error())
  expect_refusal(impute_pca(fit, x[1:9, ], auxiliary = iris$Species[1:9]), "rows that were fitted")
})

test_that("an empty row gives no stray warning", {
  x <- rbind(air, NA)
  expect_no_warning(bootstrap_pca(bayes_pca(x, 1, scale = TRUE), x, n_resamples = 10))
})
