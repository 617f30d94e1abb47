# What every estimator does: read the data, call Python, and remember the call for update().
estimate <- function(name, call, env, x, rank, data, extra, options) {
  estimator <- parent.frame()
  if (inherits(x, "formula") && is.null(data)) {
    given <- positional_data(call, rank, extra)
    call <- given$call
    rank <- given$rank
    extra <- given$extra
    data <- given$data
  }
  refuse_extra(extra)
  source <- read_source(x, data, call, env)
  sent <- as_data(source$x)
  if (!is.null(options$validation)) {
    like <- list(rotation = with_dimnames(matrix(0, NCOL(source$x)), sent$columns$values, NULL))
    like <- structure(c(like, list(terms = source$terms)), class = "attenpca")
    options$validation <- as_new_rows(like, options$validation, "validation")
  }
  options <- c(options, row_options(source, call, env, estimator))
  fit <- do.call(call_python, c(list(name, x = sent, rank = rank), as_numeric_options(options)))
  remembered <- list(expression = call, variables = source$variables, selection = source$selection)
  fit[["call"]] <- c(fit[["call"]], remembered)
  fit$terms <- source$terms
  fit$na.action <- source$na.action
  with_names(fit, rownames(source$x), colnames(source$x))
}

read_source <- function(x, data, call, env) {
  if (inherits(x, "formula")) {
    return(read_formula(x, data, call, env))
  }
  if (!is.null(data) || !is.null(call$subset) || !is.null(call$na.action)) {
    abort("input", "data, subset and na.action go with a formula, as in ~ a + b.")
  }
  list(x = x)
}

# Those of a function's arguments that have a value for each row.
row_options <- function(source, call, env, frame) {
  names <- intersect(c("weights", "groups", "folds", "strata"), ls(frame))
  lapply(stats::setNames(nm = names), function(name) {
    value <- selected(in_data(name, call, source$data, env, frame), source$selection)
    if (name == "weights") value else as_labels(value)
  })
}

# The arguments in `...`, less those that model.frame evaluates itself.
extra_arguments <- function(...) {
  names <- if (is.null(...names())) character(...length()) else ...names()
  kept <- which(!names %in% c("subset", "na.action"))
  stats::setNames(lapply(kept, function(index) ...elt(index)), names[kept])
}

refuse_extra <- function(extra) {
  if (length(extra)) {
    name <- methods::allNames(extra)[1]
    abort("input", switch(paste0("is ", name),
      "is " = "Options must be given by name.",
      "is scale." = "Write scale, without the dot.",
      "is rank." = "Write rank, without the dot.",
      sprintf("There is no argument '%s'.", name)
    ))
  }
}

# The user's own names, which keep their encoding in any locale.
with_names <- function(fit, rows, columns) {
  if (length(columns) == nrow(fit$rotation) && !identical(columns, rownames(fit$rotation))) {
    rownames(fit$rotation) <- columns
    fit$var <- lapply(fit$var, `rownames<-`, columns)
    for (part in c("center", "scale")) if (!isFALSE(fit[[part]])) names(fit[[part]]) <- columns
  }
  if (!is.null(rows)) {
    rownames(fit$x) <- rows
    if (!is.null(fit[["ind"]])) fit$ind <- lapply(fit$ind, `rownames<-`, rows)
  }
  fit
}

#' PCA with an attenuated or pooled covariance
#'
#' Finds the leading eigenvectors of `S - alpha * diag(S)` (Sun 2026), choosing `alpha` by the
#' reconstruction loss on held-out rows. With missing cells, `S` is the expected covariance of
#' [bayes_pca()]. With a `layout`, the search blends smoothing, row attenuation and neighbour
#' pooling, which is our extension. The fit's print and [path_table()] say what it blended.
#'
#' @param x A numeric matrix or data frame, with `NA` where missing; or a one-sided formula.
#' @param rank The number of components.
#' @param ... With a formula, `subset` and `na.action`, as for [prcomp()]; by default, rows with
#'   `NA` are kept. The other options must be named.
#' @param alpha `"cv"` searches the path in steps of 0.05; a grid searches its values and 0; a
#'   number is used as it is, and 0 is PCA.
#' @param path `"direct"` allows `alpha` up to 1; `"mask"` allows it below 1/2. `"blend"` mixes
#'   attenuation of the diagonal, of rows and of correlations, by their held-out loss.
#' @param layout The columns' shape, as for `dim`: 256, or `c(8, 8)`. Pooling takes up to 4096
#'   columns. Those that are never observed stay blank.
#' @param window With a layout, a fixed pooling width. Given this or `alpha`, the fit only pools.
#' @param folds A number of folds, or a fold label for each row.
#' @param groups A label for each row, or with a formula a column of `data`; rows of one group share
#'   a fold.
#' @param validation Rows on which to choose, in place of folds. They are not fitted.
#' @param weights A sampling weight for each row; with a formula, it may be a column of `data`.
#'   Only their ratios matter, and a row of weight 0 gets scores but has no say.
#' @param absent For a sparse matrix, whether its absent entries are `"zero"` or `"missing"`. A fit
#'   remembers it. [bayes_pca()], [prime_pca()], [opw_pca()] and [choose_rank()] take them as
#'   missing by default, and so does everything for [from_long()] and softImpute's `Incomplete`.
#' @param center,scale Subtract each column's mean; divide by its standard deviation. As for
#'   [prcomp()], either may be a number for each column instead. On standardised columns diagonal
#'   attenuation does nothing, and `alpha` is reported as 0.
#' @param seed A whole number. By default it is drawn from R's stream, so [set.seed()] governs.
#' @param data With a formula, the data frame that holds its variables.
#' @return A list of class `c("attenpca", "prcomp", "PCA")`; see [attenpca-methods].
#' @examples
#' fit <- fit_projector(airquality[, 1:4], 2)
#' summary(fit)
#' fit_projector(~ Murder + Assault + Rape, data = USArrests, rank = 1, scale = TRUE)
#' @export
fit_projector <- function(x, rank, ..., alpha = "cv", path = "direct", layout = NULL,
                          window = NULL, folds = 5, groups = NULL, validation = NULL,
                          weights = NULL, absent = NULL, center = TRUE, scale = FALSE, seed = NULL,
                          data = NULL) {
  estimate("fit_projector", match.call(), parent.frame(), x, rank, data, extra_arguments(...), list(
    alpha = alpha, path = path, layout = layout, window = window, validation = validation,
    absent = absent, center = center, scale = scale, rng = seed_or_draw(seed)
  ))
}

#' PCA for missing cells
#'
#' `bayes_pca()` is PCA of the covariance that is expected, given the observed cells. Its model of
#' the cells is as rich as the data supports, whatever the rank; it needs no tuning, and is the one
#' to try first. `prime_pca()` is the iteration of Zhu, Wang and Samworth (2022), and `opw_pca()` is
#' its start, which takes at most 25,000 columns.
#'
#' @inheritParams fit_projector
#' @param x A numeric matrix or data frame with `NA` where missing; a one-sided formula; or a sparse
#'   matrix (Matrix, or softImpute's `Incomplete`) whose stored entries are the observed cells.
#' @param init A basis or a fit to start from; by default, the OPW estimate.
#' @param sigma The row screen: a larger value uses more rows.
#' @param max_iter The most steps. Stopping early regularises.
#' @param tol Stop when a step moves the basis by less, in sin theta distance.
#' @param accelerate Seek the same fixed point by alternating least squares, and check it.
#' @return A fit; see [attenpca-methods]. For `prime_pca()`, `history` holds each step's `loss`
#'   and `step_size`, and `rows_used`.
#' @examples
#' truth <- simulate_spiked(300, 40, 2, strength = 10)
#' x <- simulate_missing(truth$x, "H1", observed = 0.3)
#' sin_theta(opw_pca(x, 2), truth$loadings)
#' sin_theta(prime_pca(x, 2), truth$loadings)
#' sin_theta(bayes_pca(x, 2), truth$loadings)
#' @export
bayes_pca <- function(x, rank, ..., weights = NULL, absent = NULL, center = TRUE, scale = FALSE,
                      data = NULL) {
  estimate(
    "bayes_pca", match.call(), parent.frame(), x, rank, data, extra_arguments(...),
    list(absent = absent, center = center, scale = scale)
  )
}

#' @rdname bayes_pca
#' @export
prime_pca <- function(x, rank, ..., init = NULL, sigma = 10, max_iter = 1000, tol = 1e-5,
                      accelerate = FALSE, absent = NULL, center = TRUE, scale = FALSE,
                      data = NULL) {
  estimate("prime_pca", match.call(), parent.frame(), x, rank, data, extra_arguments(...), list(
    init = as_basis(init, "init"), sigma = sigma, max_iter = max_iter, tol = tol,
    accelerate = accelerate, absent = absent, center = center, scale = scale
  ))
}

#' @rdname bayes_pca
#' @export
opw_pca <- function(x, rank, ..., absent = NULL, center = TRUE, scale = FALSE, data = NULL) {
  options <- list(absent = absent, center = center, scale = scale)
  estimate("opw_pca", match.call(), parent.frame(), x, rank, data, extra_arguments(...), options)
}

#' The attenuation paper's rival estimators
#'
#' `correlation_pca()` maps the correlation matrix's leading vectors back to the data's units.
#' `hetero_pca()` is HeteroPCA (Zhang, Cai and Wu 2022). `masked_target_pca()` is the projector
#' that best predicts masked columns from the others. The last two take at most 4096 columns.
#'
#' @inheritParams fit_projector
#' @param max_iter The most steps.
#' @param tol Stop when the diagonal changes by less than this share of the largest variance.
#' @param mask_rate `"cv"`, a grid or a number. Rate 0 stands for PCA, which is in every search.
#' @param block Columns are masked in runs of this length or, with a layout, in tiles of this side.
#' @return A fit; see [attenpca-methods].
#' @examples
#' correlation_pca(USArrests, 2)
#' hetero_pca(attitude, 1)
#' masked_target_pca(attitude, 1)
#' @export
correlation_pca <- function(x, rank, ..., absent = NULL, center = TRUE, scale = FALSE,
                            data = NULL) {
  estimate(
    "correlation_pca", match.call(), parent.frame(), x, rank, data, extra_arguments(...),
    list(absent = absent, center = center, scale = scale)
  )
}

#' @rdname correlation_pca
#' @export
hetero_pca <- function(x, rank, ..., max_iter = 1000, tol = 1e-9, absent = NULL, center = TRUE,
                       scale = FALSE, data = NULL) {
  options <- list(max_iter = max_iter, tol = tol, absent = absent, center = center, scale = scale)
  estimate("hetero_pca", match.call(), parent.frame(), x, rank, data, extra_arguments(...), options)
}

#' @rdname correlation_pca
#' @export
masked_target_pca <- function(x, rank, ..., mask_rate = "cv", block = 1, layout = NULL, folds = 5,
                              groups = NULL, validation = NULL, max_iter = 1000, absent = NULL,
                              center = TRUE, scale = FALSE, seed = NULL, data = NULL) {
  options <- list(
    mask_rate = mask_rate, block = block, layout = layout, validation = validation,
    max_iter = max_iter, absent = absent, center = center, scale = scale, rng = seed_or_draw(seed)
  )
  estimate(
    "masked_target_pca", match.call(), parent.frame(), x, rank, data, extra_arguments(...), options
  )
}
