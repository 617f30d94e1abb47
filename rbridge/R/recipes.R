#' A recipes step that replaces columns by their scores
#'
#' Unlike `recipes::step_pca()`, it accepts `NA`, both when it is trained and in new rows. A row
#' with nothing observed gets zero scores, its conditional mean.
#'
#' @param recipe A recipe.
#' @param ... Selectors of numeric columns.
#' @param num_comp The number of components, or as many as there can be. It can be tuned.
#' @param threshold A share of the variance to reach, in place of `num_comp`. It can be tuned.
#' @param estimator An attenpca estimator, such as [fit_projector()] or [bayes_pca()].
#' @param options A list of further arguments for it.
#' @param prefix The start of the new columns' names.
#' @param keep_original_cols Keep the selected columns too.
#' @param role,skip,id As for any step.
#' @return The recipe with the step added. `tidy()` of the trained step gives the loadings, or
#'   with `type = "variance"` the variances. Frequency weights are used, as by `step_pca()`.
#' @examplesIf requireNamespace("recipes", quietly = TRUE)
#' recipes::recipe(~., data = airquality[, 1:4]) |>
#'   step_attenpca(recipes::all_predictors(), options = list(scale = TRUE)) |>
#'   recipes::prep() |>
#'   recipes::bake(airquality[4:6, ])
#' @export
step_attenpca <- function(recipe, ..., num_comp = 2, estimator = fit_projector, options = list(),
                          prefix = "PC", keep_original_cols = FALSE, role = "predictor",
                          skip = FALSE, id = recipes::rand_id("attenpca"), threshold = NA) {
  if (is.numeric(threshold) && !is.na(threshold) && (threshold <= 0 || threshold > 1)) {
    abort("input", "threshold must be above 0, and at most 1.")
  }
  recipes::add_step(recipe, recipes::step(
    subclass = "attenpca", terms = rlang::enquos(...), num_comp = num_comp, threshold = threshold,
    estimator = match.fun(estimator), options = options, prefix = prefix,
    keep_original_cols = keep_original_cols, role = role, trained = FALSE, columns = NULL,
    res = NULL, skip = skip, id = id
  ))
}

#' @exportS3Method recipes::prep
prep.step_attenpca <- function(x, training, info = NULL, ...) {
  x$columns <- unname(recipes::recipes_eval_select(x$terms, training, info))
  weights <- recipes::get_case_weights(info, training)
  x$case_weights <- recipes::are_weights_used(weights, unsupervised = TRUE)
  by_share <- isTRUE(x$threshold > 0)
  if (length(x$columns) && (by_share || x$num_comp > 0)) {
    fit_at <- step_estimator(x, training[x$columns], if (isTRUE(x$case_weights)) as.double(weights))
    x$res <- if (by_share) fit_to_share(fit_at, x$threshold) else fit_at(x$num_comp)
    x$num_comp <- ncol(x$res$rotation)
  }
  x$trained <- TRUE
  x
}

# A function that fits the step's estimator at a rank, or at the largest possible one.
step_estimator <- function(step, rows, counts) {
  # Frequency weights stand for repeated rows, which must share a fold.
  groups <- if (!is.null(counts)) rep(seq_along(counts), counts)
  options <- step$options
  if (!is.null(groups)) rows <- rows[groups, ]
  if (!is.null(groups) && "groups" %in% names(formals(step$estimator))) {
    options$groups <- if (is.null(options$groups)) groups else options$groups[groups]
  }
  # Called by name, so that the fit's call does not hold the training data.
  scope <- list2env(list(estimator = step$estimator, rows = rows))
  fit <- function(rank) do.call("estimator", c(list(quote(rows), rank), options), envir = scope)
  function(rank) {
    tryCatch(fit(rank), attenpca_input_error = function(problem) {
      if (isTRUE(problem$largest_rank < rank && problem$largest_rank > 0)) {
        return(fit(problem$largest_rank))
      }
      stop(problem)
    })
  }
}

fit_to_share <- function(fit_at, share) {
  rank <- 4
  repeat {
    rank <- 2 * rank
    reached <- cumsum(suppressWarnings(fit_at(rank))$variance_shares) >= share - 1e-12
    if (any(reached) || length(reached) < rank) {
      return(fit_at(match(TRUE, reached, length(reached))))
    }
  }
}

#' @exportS3Method generics::tunable
tunable.step_attenpca <- function(x, ...) {
  tibble::tibble(
    name = c("num_comp", "threshold"),
    call_info = list(
      list(pkg = "dials", fun = "num_comp", range = c(1L, 4L)),
      list(pkg = "dials", fun = "threshold")
    ),
    source = "recipe", component = "step_attenpca", component_id = x$id
  )
}

#' @exportS3Method recipes::bake
bake.step_attenpca <- function(object, new_data, ...) {
  if (is.null(object[["res"]])) {
    return(new_data)
  }
  recipes::check_new_data(object$columns, object, new_data)
  scores <- predict(object$res, new_data[object$columns])
  scores[is.na(scores)] <- 0
  dimnames(scores) <- list(NULL, recipes::names0(ncol(scores), object$prefix))
  kept <- object$keep_original_cols | !names(new_data) %in% object$columns
  scores <- recipes::check_name(tibble::as_tibble(scores), new_data[kept], object, colnames(scores))
  tibble::as_tibble(c(new_data[kept], scores))
}

#' @export
print.step_attenpca <- function(x, width = max(20, getOption("width") - 29), ...) {
  recipes::print_step(x$columns, x$terms, x$trained, "attenpca extraction with ", width,
    case_weights = x$case_weights
  )
  invisible(x)
}

#' @exportS3Method generics::tidy
tidy.step_attenpca <- function(x, type = c("coef", "variance"), ...) {
  refuse_extra(list(...))
  type <- match.arg(type)
  if (is.null(x[["res"]])) {
    terms <- recipes::sel2char(x$terms)
    return(tibble::tibble(terms = terms, value = NA_real_, component = NA_character_, id = x$id))
  }
  if (type == "variance") {
    variances <- c(x$res$variances, x$res$outside)
    percent <- 100 * variances / x$res$total_variance
    kinds <- c("variance", "cumulative variance", "percent variance", "cumulative percent variance")
    return(tibble::tibble(
      terms = rep(kinds, each = length(variances)),
      value = c(variances, cumsum(variances), percent, cumsum(percent)),
      component = rep(seq_along(variances), 4), id = x$id
    ))
  }
  loadings <- x$res$rotation
  tibble::tibble(
    terms = rep(rownames(loadings), ncol(loadings)), value = as.vector(loadings),
    component = rep(colnames(loadings), each = nrow(loadings)), id = x$id
  )
}

#' @exportS3Method generics::required_pkgs
required_pkgs.step_attenpca <- function(x, ...) "attenpca"
