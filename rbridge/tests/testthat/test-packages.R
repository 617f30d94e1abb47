test_that("the squares of sdev add up to the total, as prcomp's do", {
  set.seed(1)
  for (x in list(USArrests, matrix(rnorm(6000), 20))) {
    expect_equal(fit_projector(x, 2, alpha = 0)$sdev, prcomp(x, rank. = 2)$sdev, tolerance = 1e-6)
  }
  for (fit in list(fit_projector(attitude, 2, alpha = 0.9), bayes_pca(air, 1))) {
    expect_equal(sum(fit$sdev^2), fit$total_variance)
  }
  x <- replace(simulate_spiked(20, 300)$x, 1:5, NA)
  wide <- bayes_pca(x, 2)
  expect_equal(c(length(wide$sdev), sum(wide$sdev^2)), c(20, wide$total_variance))
  expect_match(wide$notes, "equally")
})

test_that("FactoMineR's numbers and functions carry over", {
  skip_if_not_installed("FactoMineR")
  arrests <- USArrests
  weights <- 1:50
  for (scale in c(FALSE, TRUE)) {
    fit <- fit_projector(arrests, 2, alpha = 0, scale = scale, weights = weights)
    theirs <- FactoMineR::PCA(arrests, scale, ncp = 2, row.w = weights, graph = FALSE)
    expect_equal(abs(fit$var$cor), abs(theirs$var$cor))
    expect_equal(fit$var[c("cos2", "contrib")], theirs$var[c("cos2", "contrib")])
    expect_equal(fit$ind[c("cos2", "contrib")], theirs$ind[c("cos2", "contrib")])
  }
  fit <- fit_projector(arrests, 2, scale = TRUE)
  theirs <- FactoMineR::PCA(arrests, ncp = 2, graph = FALSE)
  described <- function(result) FactoMineR::dimdesc(result, 1)$Dim.1$quanti
  expect_equal(described(fit), described(theirs))
  clusters <- function(result) FactoMineR::HCPC(result, 4, graph = FALSE)$data.clust$clust
  expect_equal(sum(table(clusters(fit), clusters(theirs)) > 0), 4)
  arrests[1, 1] <- 0
  expect_refusal(described(fit), "changed or is gone")
})

test_that("factoextra and autoplot colour the points", {
  skip_if_not_installed("factoextra")
  colours <- function(plot) length(unique(ggplot2::layer_data(plot, 1)$colour))
  cars <- mtcars[c("cyl", "mpg", "hp", "wt")]
  fit <- fit_projector(cars, 2, scale = TRUE)
  expect_equal(colours(suppressWarnings(factoextra::fviz_pca_ind(fit, habillage = 1))), 3)
  fit <- fit_projector(iris[1:4], 2, alpha = 0)
  expect_equal(colours(ggplot2::autoplot(fit, data = iris, colour = "Species")), 3)
  skip_if_not_installed("ggfortify")
  points <- function(x) {
    plot <- ggplot2::autoplot(x, data = iris, colour = "Species", size = 3)
    ggplot2::layer_data(plot, 1)[c("x", "y", "colour", "size")]
  }
  expect_equal(suppressWarnings(points(fit)), points(aligned_prcomp(fit, iris[1:4])))
})

test_that("plot takes prcomp's types, and swallows nothing", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  fit <- fit_projector(USArrests, 2, scale = TRUE)
  plot(fit, type = "l", npcs = 4)
  expect_equal(round(graphics::par("usr")[c(2, 4)]), c(4, 71))
  expect_refusal(plot(fit, component = 2), "loadings")
})

test_that("the recipe step does what step_pca does", {
  skip_if_not_installed("recipes")
  data <- cbind(USArrests, n = recipes::frequency_weights(rep(1:2, 25)))
  prepped <- function(step, ...) {
    recipes::prep(step(recipes::recipe(~., data), recipes::all_numeric_predictors(), ..., id = "x"))
  }
  ours <- function(...) prepped(step_attenpca, options = list(alpha = 0), ...)
  repeated <- prcomp(USArrests[rep(1:50, data$n), ])
  expect_equal(abs(recipes::tidy(ours(), 1)$value), abs(c(repeated$rotation[, 1:2])))
  expect_named(recipes::bake(ours(num_comp = 9), data), c("n", paste0("PC", 1:4)))
  data$n <- NULL
  theirs <- prepped(recipes::step_pca, options = list(center = TRUE), threshold = 0.99)
  expect_equal(abs(recipes::bake(ours(threshold = 0.99), data)), abs(recipes::bake(theirs, data)))
  expect_equal(
    recipes::tidy(ours(), 1, type = "variance"), recipes::tidy(theirs, 1, type = "variance")
  )
  tuned <- step_attenpca(recipes::recipe(~., data), recipes::all_predictors(),
    num_comp = quote(tune())
  )
  expect_equal(generics::tunable(tuned)$name, c("num_comp", "threshold"))
  expect_equal(generics::tune_args(tuned)$name, "num_comp")
})
