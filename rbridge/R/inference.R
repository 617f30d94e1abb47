#' Bootstrap a fit, and its confidence intervals
#'
#' Refits to whole rows, or whole groups, drawn with replacement. The intervals are for the
#' population covariance's own eigenvectors, eigenvalues and shares.
#'
#' @inheritParams fit_projector
#' @param fit,x A fit or a rotation, and the fitted data, before any `subset` or `na.action`.
#' @param n_resamples The number of resamples.
#' @param groups A label for each row, or a column of `x`; by default the fit's own groups.
#' @param strata A label for each row of a stratified sample. Rows, or groups, are drawn within
#'   them. The fit's weights go with their rows.
#' @param retune Search again in each replicate for whatever the fit searched.
#' @param object The result of `bootstrap_pca()`.
#' @param parm `"loadings"`, `"variances"`, `"variance_shares"`, or `"angle"` for an upper bound on
#'   the sin theta distance from the population's subspace. A rotation also has `"communalities"`
#'   and the components' `"correlation"`.
#' @param level The confidence level.
#' @param method `"corrected"` allows for the biases of small samples and of attenuation, and was
#'   chosen by measured coverage. `"percentile"` and `"basic"` allow for neither.
#' @param simultaneous Cover all the loadings of a component at once, or all the variances or
#'   shares. Use it for loadings that you pick by their size.
#' @param ... Not used.
#' @return `bootstrap_pca()`: a list with the aligned `replicates`, their `alpha`, and `n_failed`.
#'   `confint()`: a list of `estimate`, `lower`, `upper`, and `identified`, which is `FALSE` for a
#'   component too close to its neighbour. See also [interval_table()].
#' @examples
#' fit <- fit_projector(USArrests, 2, scale = TRUE)
#' boot <- bootstrap_pca(fit, USArrests, n_resamples = 199)
#' confint(boot, "variance_shares")
#' @export
bootstrap_pca <- function(fit, x, n_resamples = 999, groups = NULL, retune = TRUE, seed = NULL,
                          strata = NULL, absent = NULL) {
  subject <- fit
  fit <- fit_of(subject)
  sent <- as_fitted_rows(fit, x)
  source <- list(data = x, selection = fit[["call"]]$selection)
  labels <- row_options(source, match.call(), parent.frame(), environment())
  boot <- call_python("bootstrap",
    fit = subject, x = sent, n_resamples = n_resamples, groups = labels$groups,
    strata = labels$strata, retune = retune, absent = absent, rng = seed_or_draw(seed)
  )
  boot$fit <- fit
  if (is_rotation(subject)) boot$rotated$rotation <- subject
  boot
}

#' @rdname bootstrap_pca
#' @importFrom stats confint
#' @export
confint.attenpca_bootstrap <- function(object, parm = "loadings", level = 0.95,
                                       method = "corrected", simultaneous = FALSE, ...) {
  refuse_extra(list(...))
  call_python("confint",
    boot = object, what = parm, level = level, method = method, simultaneous = simultaneous
  )
}

#' @export
confint.attenpca <- function(object, parm, level = 0.95, ...) {
  abort("input", "Intervals come from a bootstrap: confint(bootstrap_pca(fit, x)).")
}

#' @export
confint.attenpca_rotation <- confint.attenpca

#' Choose the rank
#'
#' `"cells"` takes the smallest rank that predicts held-out cells within one standard error of the
#' best. Use it to compress or predict. `"parallel"` is Horn's parallel analysis: it counts the
#' correlations' eigenvalues that stand above those of permuted columns, each with its own gaps. Use
#' it for components to interpret.
#'
#' @inheritParams fit_projector
#' @param x A complete, incomplete or sparse matrix, a data frame, or a one-sided formula.
#' @param max_rank The largest rank to try. By default, ranks are tried until they stop helping.
#' @param method `"cells"` or `"parallel"`.
#' @param draws The number of permuted tables in a parallel analysis.
#' @return A list of `rank`, which may be 0, and the curve: `ranks`, with `loss` and `se` or with
#'   `eigenvalues` and `thresholds`.
#' @examples
#' choose_rank(simulate_spiked(200, 30, 3, strength = 5)$x)
#' plot(choose_rank(mtcars, method = "parallel"))
#' @export
choose_rank <- function(x, max_rank = NULL, center = TRUE, scale = FALSE, seed = NULL, ...,
                        method = "cells", draws = 99, weights = NULL, absent = NULL, data = NULL) {
  refuse_extra(extra_arguments(...))
  if (inherits(x, "formula") && is.null(data) && !is.null(dim(max_rank))) {
    data <- max_rank
    max_rank <- NULL
  }
  source <- read_source(x, data, match.call(), parent.frame())
  options <- row_options(source, match.call(), parent.frame(), environment())
  options <- as_numeric_options(c(options, list(center = center, scale = scale, absent = absent)))
  given <- list("choose_rank", x = as_data(source$x), max_rank = max_rank, rng = seed_or_draw(seed))
  do.call(call_python, c(given, list(method = method, draws = draws), options))
}

#' Compare methods on a fixed budget of rows
#'
#' `compare_pca()` repeatedly draws `n_fit` rows, gives every method the same rows and folds, and
#' scores them on other rows. `gain_interval()` does the last step for losses of your own.
#'
#' @inheritParams fit_projector
#' @param x A numeric matrix or data frame.
#' @param test Rows to score on; by default, the rows of `x` that were not drawn.
#' @param n_fit The rows fitted in each repeat; by default, half of those in `x`.
#' @param methods Names from `"pca"`, `"direct"`, `"mask"`, `"blend"`, `"pooled"`, `"correlation"`,
#'   `"hetero"`, `"masked_coordinate"`, `"masked_block"` and `"bayes"`; or a named list of such
#'   names and of functions `f(x, rank)` that return a fit. `"pca"` is added if absent.
#' @param repeats The number of draws.
#' @param groups A label for each row. No group is both fitted and scored.
#' @param reference_loss,loss Paired losses: a vector over the scored rows, or a matrix of repeats
#'   by rows, with `NA` where a repeat did not score a row.
#' @param level The confidence level.
#' @param fit_share The share of the available rows that each repeat fitted. By default it is the
#'   share of `NA`, or 1/2 if there is none.
#' @return `compare_pca()`: a list of losses, for [gain_table()] and `plot()`. `gain_interval()`: a
#'   list of `estimate`, `lower`, `upper`, `se` and `p_value`. Gains are in percent.
#' @examples
#' x <- simulate_sample(0.8^abs(outer(1:16, 1:16, "-")), 200)
#' compare_pca(x, 3, n_fit = 20, layout = 16, repeats = 10)
#' gain_interval(c(4, 5, 6, 5), c(3.5, 4.8, 5.1, 4.4))
#' @export
compare_pca <- function(x, rank, test = NULL, n_fit = NULL, methods = NULL, repeats = 100,
                        layout = NULL, groups = NULL, seed = NULL, absent = NULL) {
  sent <- as_data(x)
  call_python("compare",
    x = sent, rank = rank, test = if (!is.null(test)) as_data(test, "test", colnames(x)),
    n_fit = n_fit, methods = as_methods(methods, sent$columns$values), repeats = repeats,
    layout = layout, groups = as_labels(groups), absent = absent, rng = seed_or_draw(seed)
  )
}

as_methods <- function(methods, columns) {
  if (is.null(methods)) {
    return(NULL)
  }
  methods <- as.list(c(methods))
  labels <- methods::allNames(methods)
  for (index in which(!nzchar(labels))) {
    if (!is.character(methods[[index]])) abort("input", "Each function in methods needs a name.")
    labels[index] <- methods[[index]]
  }
  if (anyDuplicated(labels)) abort("input", "The names in methods must be unique.")
  wrap <- function(f) {
    if (is.function(f)) function(x, rank) to_wire(f(with_dimnames(x, NULL, columns), rank)) else f
  }
  stats::setNames(lapply(methods, wrap), as_utf8(labels))
}

#' @rdname compare_pca
#' @export
gain_interval <- function(reference_loss, loss, level = 0.95, fit_share = NULL, groups = NULL) {
  call_python("gain_interval",
    reference_loss = as_data(unname(reference_loss), "reference_loss"),
    loss = as_data(unname(loss), "loss"), level = level, fit_share = fit_share,
    groups = as_labels(groups)
  )
}
