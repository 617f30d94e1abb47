# Every function that both languages have, on the data in `folder`. test_r.py has the Python twin.
library(attenpca)

read <- function(file) unname(as.matrix(utils::read.csv(file, header = FALSE)))
x <- read(file.path(folder, "x.csv"))
holed <- read(file.path(folder, "holed.csv"))
cov <- stats::cov(x)
groups <- rep(1:20, each = 3)

fit <- fit_projector(x, 2, layout = c(3, 4), groups = groups, seed = 1)
bayes <- bayes_pca(holed, 2, scale = TRUE)
boot <- bootstrap_pca(fit, x, n_resamples = 20, seed = 2)
half <- function(x, rank) fit_projector(x, rank, alpha = 0.5)
comparison <- compare_pca(x, 2, methods = list("direct", half = half), repeats = 6, seed = 3)
risk <- theoretical_risk(cov, 2, 5000, path = "mask", sample = x)
choice <- choose_rank(holed, seed = 4)
cells <- which(!is.na(t(holed)), arr.ind = TRUE)
long <- data.frame(row = cells[, 2], column = cells[, 1], value = t(holed)[cells])
rotated <- rotate_pca(bayes, "oblimin")
turned <- bootstrap_pca(rotated, holed, n_resamples = 10, seed = 11)
far <- outliers_pca(fit, x, new = holed)
printed <- report_table(turned, top = 2, digits = 5)[[2]]
numbers <- function(table) as.matrix(Filter(is.numeric, table))

results <- list(
  attenuate = attenuate(cov, 0.3, layout = c(3, 4), window = 2),
  mask_rate_to_alpha = mask_rate_to_alpha(c(0.1, 0.5)),
  alpha_to_mask_rate = alpha_to_mask_rate(0.2),
  fit_projector = c(fit$rotation, fit$path$loss, fit$variance_shares),
  refit = refit(fit, holed, retune = FALSE)$x,
  bayes_pca = bayes$x,
  opw_pca = opw_pca(holed, 2)$rotation,
  prime_pca = prime_pca(holed, 2, init = bayes)$history$step_size,
  correlation_pca = correlation_pca(x, 2)$rotation,
  hetero_pca = hetero_pca(x, 2)$rotation,
  masked_target_pca = masked_target_pca(x, 1, block = 2, layout = c(3, 4), seed = 5)$path$loss,
  masked_linear_map = masked_linear_map(cov, 2, 0.3),
  choose_rank = c(choice$rank, choose_rank(holed, method = "parallel", seed = 4)$thresholds),
  transform = predict(bayes, holed),
  reconstruct = fitted(fit, holed),
  reconstruction_loss = reconstruction_loss(bayes, x),
  impute = impute_pca(bayes, holed, draws = 2, bounds = c(-3, 3), seed = 6)[[2]],
  predict_cells = predict_cells(bayes, holed, c(1, 60), c(12, 1)),
  sin_theta = sin_theta(fit, bayes$rotation),
  theoretical_risk = risk$best_alpha,
  simulate_risk = simulate_risk(cov, 2, 50, repeats = 10, distribution = "t", seed = 7)$se,
  simulate_spiked = simulate_spiked(5, 4, 2, strength = c(3, 2), seed = 8)$x,
  simulate_sample = simulate_sample(cov, 3, seed = 9),
  simulate_missing = simulate_missing(x, "H2", observed = 0.4, seed = 10),
  bootstrap = boot$replicates$loadings,
  confint = confint(boot, "variances", level = 0.9)$upper,
  compare = comparison$loss,
  gain_interval = gain_interval(x[1:5, ]^2, x[6:10, ]^2)$lower,
  gain_table = numbers(gain_table(comparison, comparison)),
  loadings_table = numbers(loadings_table(fit)[-1]),
  scores_table = numbers(scores_table(fit)[-1]),
  variance_table = numbers(variance_table(fit)),
  path_table = numbers(path_table(fit)),
  rank_table = numbers(rank_table(choice)),
  risk_table = numbers(risk_table(risk)),
  interval_table = interval_table(confint(boot))$lower,
  rotate = c(predict(rotated, x), confint(turned, "correlation")$lower),
  outliers = c(far$orthogonal_distance, far$score_cutoff),
  outlier_table = outlier_table(far)$score_distance,
  report_table = as.numeric(sub(".*, (.*)]", "\\1", printed)),
  from_long = from_long(long, dense = TRUE)
)
for (name in names(results)) writeBin(as.double(results[[name]]), file.path(folder, name))
