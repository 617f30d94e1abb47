# One of every result that users can store, and the answers that each must go on giving.
# With a release attached, save_stored_results() saves that release's results.

stored_data <- list(
  complete = USArrests[1:20, ], holed = airquality[1:30, 1:4],
  new_complete = replace(USArrests[21:26, ], cbind(1:4, 1:4), NA),
  new_holed = airquality[31:40, 1:4]
)

make_stored_results <- function() {
  x <- stored_data$complete
  holed <- stored_data$holed
  fits <- function(rows) {
    list(
      searched = fit_projector(rows, 2), scaled = fit_projector(rows, 1, scale = TRUE),
      formula = fit_projector(~., data = rows, rank = 2, alpha = 0),
      pooled = fit_projector(rows, 2, layout = 4), bayes = bayes_pca(rows, 1, scale = TRUE),
      prime = prime_pca(rows, 1), opw = opw_pca(rows, 2), correlation = correlation_pca(rows, 2),
      hetero = hetero_pca(rows, 1, max_iter = 50), masked = masked_target_pca(rows, 1)
    )
  }
  results <- c(complete = fits(x), holed = fits(holed))
  for (name in c("complete.formula", "holed.formula")) {
    environment(results[[name]]$terms) <- globalenv()
  }
  boot <- bootstrap_pca(results$complete.searched, x, n_resamples = 20)
  rotation <- rotate_pca(results$holed.searched, "promax")
  recipe <- local(envir = new.env(parent = globalenv()), {
    start <- recipes::recipe(~., data = datasets::airquality[1:30, 1:4])
    recipes::prep(step_attenpca(start, recipes::all_predictors(), options = list(scale = TRUE)))
  })
  c(results, list(
    bootstrap = boot, bootstrap_with_gaps = bootstrap_pca(results$holed.bayes, holed, 20),
    interval = confint(boot), angle = confint(boot, "angle"),
    comparison = compare_pca(x, 1, repeats = 5), gain = gain_interval(4:7, c(3.5, 4.8, 5.1, 6.4)),
    rank = choose_rank(holed, scale = TRUE), risk = theoretical_risk(stats::cov(x), 1, 500),
    simulated_risk = simulate_risk(stats::cov(x), 1, 50, repeats = 5),
    spiked = simulate_spiked(5, 4), recipe = recipe, rotation = rotation,
    rotated_bootstrap = bootstrap_pca(rotation, holed, 20),
    outliers = outliers_pca(results$complete.scaled, x),
    parallel = choose_rank(holed, method = "parallel")
  ))
}

stored_answers <- function(result, name) {
  new <- if (startsWith(name, "complete")) stored_data$new_complete else stored_data$new_holed
  switch(class(result)[1],
    attenpca = list(
      predict(result, new), fitted(result, new), fitted(result), impute_pca(result, new),
      reconstruction_loss(result, new), predict_cells(result, new, 1:4, 1:4),
      variance_table(result), loadings_table(result), summary(result)$importance
    ),
    attenpca_bootstrap = lapply(
      c("loadings", "variances", "variance_shares", "angle"),
      function(what) interval_table(confint(result, what))
    ),
    attenpca_rotation = list(predict(result, new), report_table(result)),
    attenpca_outliers = outlier_table(result),
    attenpca_interval = interval_table(result),
    attenpca_comparison = gain_table(result),
    attenpca_rank_choice = rank_table(result),
    attenpca_risk = ,
    attenpca_simulated_risk = risk_table(result),
    recipe = as.data.frame(recipes::bake(result, new)),
    unclass(result)
  )
}

save_stored_results <- function(folder) {
  set.seed(1)
  results <- make_stored_results()
  saved <- list(results = results, answers = Map(stored_answers, results, names(results)))
  file <- sprintf("format-%d.rds", results[[1]]$format_version)
  saveRDS(saved, file.path(folder, file), compress = "xz")
}
