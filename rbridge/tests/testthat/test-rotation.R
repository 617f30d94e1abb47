test_that("rotations are psych's", {
  skip_if_not_installed("psych")
  skip_if_not_installed("GPArotation")
  tables <- list(na.omit(psych::bfi[1:600, 1:25]), mtcars, state.x77, attitude)
  for (x in tables) {
    for (method in c("varimax", "promax", "oblimin")) {
      rank <- if (ncol(x) > 20) 5 else 3
      ours <- rotate_pca(fit_projector(x, rank, scale = TRUE), method)
      theirs <- suppressMessages(psych::principal(x, rank, rotate = method))
      expect_lt(max(abs(ours$loadings - unclass(theirs$loadings))), 0.01)
      expect_lt(max(abs(ours$communalities - theirs$communality)), 1e-6)
      expect_lt(max(abs(ours$scores - theirs$scores)), 0.05)
      expect_equal(predict(ours, x[3:4, rev(colnames(x))]), ours$scores[3:4, ])
    }
  }
})

test_that("a rotation's bootstrap gives a table for kable, and prints in one screen", {
  rotated <- rotate_pca(bayes_pca(~., data = mtcars, rank = 2, scale = TRUE), "promax")
  boot <- bootstrap_pca(rotated, mtcars, n_resamples = 50, seed = 1)
  bounds <- confint(boot)
  table <- report_table(boot)
  parts <- vapply(bounds[c("estimate", "lower", "upper")], function(x) x["qsec", "RC2"], 0)
  cell <- do.call(sprintf, c("%.2f [%.2f, %.2f]", unname(as.list(parts))))
  expect_equal(table$RC2[table$column == "qsec"], cell)
  expect_match(knitr::kable(table), cell, fixed = TRUE, all = FALSE)
  expect_named(confint(boot, "communalities")$lower, names(mtcars))

  x <- simulate_spiked(30, 400, 2, strength = c(30, 15), seed = 1)$x
  wide <- bootstrap_pca(fit_projector(x, 2, alpha = 0), x, n_resamples = 30, seed = 1)
  for (result in list(summary(wide), confint(wide), rotate_pca(wide$fit))) {
    expect_lt(length(capture.output(print(result))), 40)
  }
})

test_that("outliers keep their names, and every plot draws", {
  fit <- fit_projector(state.x77, 3, scale = TRUE)
  found <- outliers_pca(fit, state.x77)
  expect_equal(names(which.max(found$orthogonal_distance)), "Alaska")
  expect_equal(outlier_table(found)$row, rownames(state.x77))
  expect_output(print(found), "Alaska")

  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  boot <- bootstrap_pca(rotate_pca(fit), state.x77, n_resamples = 30, seed = 1)
  expect_silent(plot(found))
  expect_silent(plot(fit, "scores", groups = state.region))
  expect_silent(biplot(rotate_pca(fit), groups = state.region))
  expect_silent(plot(boot, "scree"))
  expect_silent(plot(choose_rank(state.x77, method = "parallel")))
  plot(fit, "loadings", layout = c(4, 2), coordinates = list(c(0, 10, 20, 30), c(60, 50)))
  expect_equal(graphics::par("usr"), c(-5, 35, 45, 65))
  plot(fit, "loadings", coordinates = seq(400, 750, 50), xaxs = "i")
  expect_equal(graphics::par("usr")[1:2], c(400, 750))
})
