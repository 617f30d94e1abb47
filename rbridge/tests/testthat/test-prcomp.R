test_that("at alpha = 0 a fit is prcomp's, whatever the shape and options", {
  set.seed(1)
  for (x in list(as.matrix(USArrests), matrix(rnorm(6000), 20), matrix(rnorm(4e5), ncol = 20))) {
    for (center in c(TRUE, FALSE)) {
      for (scale in c(TRUE, FALSE)) {
        fit <- fit_projector(x, 3, alpha = 0, center = center, scale = scale)
        full <- aligned_prcomp(fit, x, center = center, scale. = scale)
        expect_equal(fit$rotation, full$rotation[, 1:3], tolerance = 1e-8)
        expect_equal(fit$x, full$x[, 1:3], tolerance = 1e-8)
        expect_equal(fit$sdev^2, full$sdev^2, tolerance = 1e-8)
        expect_equal(fit[c("center", "scale")], full[c("center", "scale")], tolerance = 1e-8)
      }
    }
  }
})

fit <- fit_projector(USArrests, 2, scale = TRUE)
full <- aligned_prcomp(fit, USArrests, scale. = TRUE)

test_that("a truncated fit's summary has the full PCA's shares", {
  expect_s3_class(fit, c("attenpca", "prcomp", "PCA"), exact = TRUE)
  expect_equal(summary(fit)$importance, summary(full)$importance[, 1:2])
  expect_output(print(fit), "62.0%, 24.7%")
  expect_output(print(summary(fit)), "0.6201 0.2474")
})

test_that("predict, fitted and residuals agree with prcomp's", {
  expect_equal(predict(fit, USArrests[3, 4:1]), predict(full, USArrests[3, ])[, 1:2, drop = FALSE])
  projected <- t(full$rotation[, 1:2] %*% t(full$x[, 1:2]) * full$scale + full$center)
  expect_equal(fitted(fit), projected)
  expect_equal(fitted(fit, USArrests[1:4, ]), projected[1:4, ])
  expect_equal(residuals(fit), as.matrix(USArrests) - projected)
})

test_that("residuals never come from data that has changed", {
  x <- USArrests
  own <- fit_projector(x, 2)
  x[1, 1] <- 0
  expect_refusal(residuals(own), "has changed")
})

test_that("broom gives prcomp's numbers", {
  skip_if_not_installed("broom")
  for (matrix in c("u", "v", "d")) {
    expected <- broom::tidy(full, matrix)
    expect_equal(broom::tidy(fit, matrix), expected[expected$PC <= 2, ])
  }
  expect_equal(broom::augment(fit, USArrests), broom::augment(full, USArrests)[1:7])
  expect_equal(broom::augment(fit), broom::augment(full)[1:3])
  expect_equal(broom::glance(fit)$variance_share, sum(full$sdev[1:2]^2) / 4)
})

test_that("factoextra gives prcomp's numbers", {
  skip_if_not_installed("factoextra")
  set.seed(2)
  for (x in list(USArrests, matrix(rnorm(3e5), ncol = 5))) {
    for (scale in c(TRUE, FALSE)) {
      fit <- fit_projector(x, 2, alpha = 0, scale = scale)
      full <- aligned_prcomp(fit, x, scale. = scale)
      expect_equal(as.matrix(factoextra::get_eig(fit)), as.matrix(factoextra::get_eig(full))[1:2, ])
      for (get in c(factoextra::get_pca_var, factoextra::get_pca_ind)) {
        expected <- lapply(unclass(get(full)), function(part) unname(part[, 1:2]))
        # factoextra's values for prcomp are no correlations unless scaled, and its rows'
        # contributions fall short of 100. FactoMineR's are the reference for those.
        same <- setdiff(names(expected), if ("cor" %in% names(expected)) {
          if (!scale) c("cor", "cos2")
        } else {
          "contrib"
        })
        expect_equal(lapply(unclass(get(fit)), unname)[same], expected[same])
      }
    }
  }
  expect_s3_class(factoextra::fviz_pca_biplot(fit_projector(air, 2)), "ggplot")
})

test_that("the biplot has prcomp's geometry, and the true shares", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  biplot(full)
  expected <- graphics::par("usr")
  biplot(fit)
  expect_equal(graphics::par("usr"), expected)
  skip_if_not_installed("ggplot2")
  expect_equal(ggplot2::autoplot(fit)$labels$x, "PC1 (62.0%)")
})

test_that("formulas work as prcomp's do", {
  formula <- ~ log(Murder) + . - Murder - UrbanPop
  own <- fit_projector(formula, data = USArrests, rank = 2, alpha = 0, subset = UrbanPop > 50)
  theirs <- aligned_prcomp(own, formula, data = USArrests[USArrests$UrbanPop > 50, ])
  expect_equal(own$x, theirs$x[, 1:2])
  expect_equal(predict(own, USArrests[USArrests$UrbanPop > 50, 4:1]), own$x)
  expect_equal(dim(residuals(own)), c(nrow(own$x), 3))
  expect_refusal(predict(own, USArrests[-1]), "Murder")
  expect_equal(fit_projector(~., USArrests, 2, scale = TRUE)$x, fit$x)
  expect_equal(update(fit_projector(~., USArrests, 1), rank = 2, scale = TRUE)$x, fit$x)
  expect_equal(update(fit_projector(~., USArrests, rank = 1), rank = 2, scale = TRUE)$x, fit$x)
  expect_equal(nrow(bayes_pca(~., air, 2)$x), 153)
  expect_equal(nrow(bayes_pca(~., air, 2, na.action = na.omit)$x), 111)
  expect_equal(nrow(fit_projector(~ . - Species, iris, 2)$rotation), 4)
  expect_refusal(fit_projector(~., iris, 2), "Species")
  expect_refusal(fit_projector(Murder ~ ., USArrests, 2), "no response")
})

test_that("update changes only what it is told to", {
  searched <- fit_projector(attitude, 2)
  expect_equal(update(searched)$path, searched$path)
  expect_equal(update(searched, alpha = 0.5)$x, fit_projector(attitude, 2, alpha = 0.5)$x)
  expect_equal(nrow(update(fit_projector(~., attitude, 2), ~ . - rating)$rotation), 6)
})
