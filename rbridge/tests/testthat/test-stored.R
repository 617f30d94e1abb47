saved <- readRDS(test_path("format-1.rds"))

test_that("stored results give the answers that they gave", {
  skip_if_not_installed("recipes")
  for (name in names(saved$results)) {
    found <- suppressWarnings(stored_answers(saved$results[[name]], name))
    expect_equal(found, saved$answers[[name]], label = name)
  }
})

test_that("stored fits go on to further work", {
  for (name in grep("^(complete|holed)", names(saved$results), value = TRUE)) {
    fit <- saved$results[[name]]
    x <- stored_data[[sub("[.].*", "", name)]]
    suppressWarnings({
      expect_equal(refit(fit, x)$method, sub("pooled", "blend", fit$method))
      expect_length(bootstrap_pca(fit, x, 5, retune = FALSE)$angles, 5)
    })
    expect_false(anyNA(impute_pca(fit, x, draws = 2)[[2]]))
  }
})
