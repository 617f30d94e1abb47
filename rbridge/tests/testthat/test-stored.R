formats <- lapply(list.files(test_path(), "^format-", full.names = TRUE), readRDS)
saved <- do.call(Map, c(c, formats))

test_that("stored results give the answers that they gave", {
  skip_if_not_installed("recipes")
  for (index in seq_along(saved$results)) {
    name <- names(saved$results)[index]
    found <- suppressWarnings(stored_answers(saved$results[[index]], name))
    expect_equal(found, saved$answers[[index]], label = name)
  }
})

test_that("stored fits go on to further work", {
  for (index in grep("^(complete|holed)", names(saved$results))) {
    fit <- saved$results[[index]]
    x <- stored_data[[sub("[.].*", "", names(saved$results)[index])]]
    suppressWarnings({
      expect_equal(refit(fit, x)$method, sub("pooled", "blend", fit$method))
      expect_length(bootstrap_pca(fit, x, 5, retune = FALSE)$angles, 5)
    })
    expect_false(anyNA(impute_pca(fit, x, draws = 2)[[2]]))
  }
})
