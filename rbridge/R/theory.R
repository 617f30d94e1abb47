#' Attenuate a covariance
#'
#' `attenuate()` gives `S - alpha * diag(S)` or, with a layout, `S + alpha * (pool(S) - S)`.
#' Masking each input with probability `m` amounts to the strength `m / (1 + m)`.
#' `masked_linear_map()` is the low-rank matrix that best recovers a row from its masked copy.
#'
#' @inheritParams fit_projector
#' @param cov A covariance matrix.
#' @param alpha The strength, from 0 to 1; below 1/2 to have a mask rate.
#' @param window The standard deviation, in columns, of the pooling weights.
#' @param m,mask_rate A mask rate, from 0 up to but not including 1.
#' @return A matrix like `cov`; for the conversions, a vector.
#' @examples
#' attenuate(cov(USArrests), 0.5)
#' alpha_to_mask_rate(mask_rate_to_alpha(0.3))
#' masked_linear_map(cov(USArrests), 2, 0.3)
#' @export
attenuate <- function(cov, alpha, layout = NULL, window = Inf) {
  sent <- as_data(cov, "cov")
  result <- call_python("attenuate", cov = sent, alpha = alpha, layout = layout, window = window)
  with_dimnames(result, rownames(cov), colnames(cov))
}

#' @rdname attenuate
#' @export
mask_rate_to_alpha <- function(m) call_python("mask_rate_to_alpha", m = m)

#' @rdname attenuate
#' @export
alpha_to_mask_rate <- function(alpha) call_python("alpha_to_mask_rate", alpha = alpha)

#' @rdname attenuate
#' @export
masked_linear_map <- function(cov, rank, mask_rate) {
  sent <- as_data(cov, "cov")
  result <- call_python("masked_linear_map", cov = sent, rank = rank, mask_rate = mask_rate)
  with_dimnames(result, rownames(cov), colnames(cov))
}

#' How much attenuation is expected to help
#'
#' `theoretical_risk()` gives the projector's expected excess reconstruction risk to order `1/n`,
#' and `simulate_risk()` its Monte Carlo counterpart.
#'
#' @inheritParams fit_projector
#' @inheritParams simulate_spiked
#' @param cov The population covariance, of at most 2048 columns.
#' @param n The number of rows to be fitted.
#' @param alpha A strength or a grid; by default, the path in steps of 0.05.
#' @param known_mean If `FALSE`, the mean is estimated.
#' @param sample Complete rows from the population, for their fourth moments.
#' @param repeats The number of simulated samples.
#' @return A list with `alpha`, `excess_risk` and `best_alpha`. The theory adds `population_cost`,
#'   `sampling_coefficient`, `target_preserved`, `block_gap`, `reliable`, `leakage` and, for equal
#'   variances, `K0`, `C`, `V` and `beats_pca_below`. The simulation adds `se` and `difference_se`.
#' @examples
#' cov <- 0.7^abs(outer(1:8, 1:8, "-"))
#' theoretical_risk(cov, 2, 500, alpha = c(0, 0.5, 1))
#' simulate_risk(cov, 2, 500, alpha = c(0, 0.5, 1), repeats = 200)
#' @export
theoretical_risk <- function(cov, rank, n, alpha = NULL, path = "direct", known_mean = TRUE,
                             sample = NULL) {
  call_python("theoretical_risk",
    cov = as_data(cov, "cov"), rank = rank, n = n, alpha = alpha, path = path,
    known_mean = known_mean, sample = if (!is.null(sample)) as_data(sample, "sample")
  )
}

#' @rdname theoretical_risk
#' @export
simulate_risk <- function(cov, rank, n, alpha = NULL, repeats = 2000, distribution = "gaussian",
                          known_mean = TRUE, seed = NULL) {
  call_python("simulate_risk",
    cov = as_data(cov, "cov"), rank = rank, n = n, alpha = alpha, repeats = repeats,
    distribution = distribution, known_mean = known_mean, rng = seed_or_draw(seed)
  )
}

#' Simulated data
#'
#' `simulate_spiked()` draws Gaussian rows with a few strong directions, `simulate_sample()` draws
#' rows with a given covariance, and `simulate_missing()` hides cells.
#'
#' @inheritParams fit_projector
#' @param n,p The numbers of rows and columns.
#' @param strength The standard deviation of the scores: one number, or one for each component.
#' @param noise The standard deviation of each cell's noise.
#' @param loadings `"signs"`, for entries of equal size, or `"random"`.
#' @param cov A covariance matrix.
#' @param distribution `"gaussian"`, `"t"` (10 degrees of freedom) or `"exponential"` (centred).
#' @param x A matrix or data frame.
#' @param mechanism `"H1"` (even), `"H2"` (uneven by row and column), `"H3"` (by column), `"H4"`
#'   (by row) or `"value"` (large values are seen more often).
#' @param observed The share of cells to keep; by default 0.05 for H1 and H2, and otherwise 0.1.
#' @return `simulate_spiked()`: a list of `x`, and the population's `loadings` and `variances`. The
#'   others: a matrix.
#' @examples
#' truth <- simulate_spiked(100, 10, 2, strength = c(5, 3))
#' mean(is.na(simulate_missing(truth$x, "H2", observed = 0.3)))
#' simulate_sample(diag(2), 3, distribution = "t")
#' @export
simulate_spiked <- function(n = 2000, p = 500, rank = 2, strength = 20, noise = 1,
                            loadings = "signs", seed = NULL) {
  call_python("simulate_spiked",
    n = n, p = p, rank = rank, strength = strength, noise = noise, loadings = loadings,
    rng = seed_or_draw(seed)
  )
}

#' @rdname simulate_spiked
#' @export
simulate_sample <- function(cov, n, distribution = "gaussian", seed = NULL) {
  rows <- call_python("simulate_sample",
    cov = as_data(cov, "cov"), n = n, distribution = distribution, rng = seed_or_draw(seed)
  )
  with_dimnames(rows, NULL, colnames(cov))
}

#' @rdname simulate_spiked
#' @export
simulate_missing <- function(x, mechanism = "H1", observed = NULL, seed = NULL, absent = NULL) {
  hidden <- call_python("simulate_missing",
    x = as_data(x), mechanism = mechanism, observed = observed, absent = absent,
    rng = seed_or_draw(seed)
  )
  with_dimnames(nan_to_na(hidden), rownames(x), colnames(x))
}
