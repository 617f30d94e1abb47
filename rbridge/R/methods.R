#' Fits and their methods
#'
#' A fit is a plain list, which survives [saveRDS()]. It has [prcomp()]'s `rotation`, `x`, `sdev`,
#' `center` and `scale`, as with `rank. = rank`: the squares of `sdev` add up to the total variance.
#' It also has `variances`, `variance_shares` (of the data's whole variance), `total_variance`,
#' `alpha`, `window`, `path` (the candidates that were searched, and their weights in a blend),
#' `method`, `converged`, `n_iter`, `noise_variance`, `row_loss`, `weights`, `settings`
#' and `notes`.
#'
#' @param object,x A fit.
#' @param newdata Rows to use, matched to the fit by column name where both have names. Missing
#'   cells are filled with their conditional mean. By default, the fitted rows; `residuals()` then
#'   looks for them where the fit's call found them.
#' @param absent For sparse `newdata`, whether its absent entries are `"zero"` or `"missing"`,
#'   unless the fit already knows.
#' @param evaluate If `FALSE`, return the new call.
#' @param digits Significant digits to print.
#' @param ... For `update()`, arguments of the estimator to change.
#' @return `predict()` gives scores; `fitted()` the rows projected on the subspace, in the data's
#'   units; and `residuals()` the rows less that.
#' @examples
#' fit <- fit_projector(USArrests, 2, scale = TRUE)
#' summary(fit)
#' predict(fit, USArrests[1:3, 4:1])
#' head(residuals(fit))
#' update(fit, rank = 1)
#' @name attenpca-methods
NULL

describe_fit <- function(fit) {
  strength <- if (is.null(fit$mask_rate)) c(alpha = fit$alpha) else c("mask rate" = fit$mask_rate)
  parts <- fit$path$blended
  outcome <- if (fit$converged) "converged" else "not converged"
  c(
    sprintf(
      "attenpca fit (%s): %d rows, %d columns, rank %d",
      fit$method, nrow(fit$x), nrow(fit$rotation), ncol(fit$rotation)
    ),
    paste0(
      "  ", if (length(parts)) "a blend" else paste(names(strength), signif(strength, 4)),
      if (!is.null(fit$window) && !length(parts)) paste(", window", fit$window),
      if (!is.null(fit$path)) sprintf(" (chosen from %d candidates)", length(fit$path$loss))
    ),
    sprintf("    %s", parts),
    if (fit$n_iter) sprintf("  %s in %d steps", outcome, fit$n_iter),
    sprintf("  %s", fit$notes)
  )
}

percent <- function(shares) sprintf("%.1f%%", 100 * shares)

#' @rdname attenpca-methods
#' @export
print.attenpca <- function(x, ...) {
  shares <- paste("  variance shares", toString(percent(x$variance_shares), width = 70))
  writeLines(append(describe_fit(x), shares, after = 2 + length(x$path$blended)))
  invisible(x)
}

#' @rdname attenpca-methods
#' @export
summary.attenpca <- function(object, ...) {
  refuse_extra(list(...))
  object$importance <- rbind(
    "Standard deviation" = sqrt(object$variances),
    "Proportion of Variance" = round(object$variance_shares, 5),
    "Cumulative Proportion" = round(cumsum(object$variance_shares), 5)
  )
  colnames(object$importance) <- colnames(object$rotation)
  structure(object, class = c("summary.attenpca", "summary.prcomp"))
}

#' @rdname attenpca-methods
#' @export
print.summary.attenpca <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  writeLines(c(describe_fit(x), "Importance of components:"))
  print(x$importance, digits = digits, ...)
  invisible(x)
}

#' @rdname attenpca-methods
#' @export
predict.attenpca <- function(object, newdata = NULL, ..., absent = NULL) {
  refuse_extra(list(...))
  if (is.null(newdata)) {
    return(object$x)
  }
  sent <- as_new_rows(object, newdata, "newdata")
  scores <- call_python("transform", fit = object, x = sent, absent = absent)
  with_dimnames(nan_to_na(scores), rownames(newdata), colnames(object$rotation))
}

#' @rdname attenpca-methods
#' @importFrom stats fitted predict residuals update
#' @export
fitted.attenpca <- function(object, newdata = NULL, ..., absent = NULL) {
  refuse_extra(list(...))
  if (is.null(newdata)) {
    rows <- blank_excluded(call_python("fitted", fit = object), object$na.action)
    return(with_dimnames(nan_to_na(rows), rownames(object$x), rownames(object$rotation)))
  }
  by_cell("reconstruct", object, as_new_rows(object, newdata, "newdata"), rownames(newdata), absent)
}

by_cell <- function(name, fit, sent, rows, absent) {
  cells <- call_python(name, fit = fit, x = sent, absent = absent)
  with_dimnames(nan_to_na(cells), rows, callers_columns(fit, sent))
}

#' @rdname attenpca-methods
#' @export
residuals.attenpca <- function(object, newdata = NULL, ..., absent = NULL) {
  refuse_extra(list(...))
  if (!is.null(newdata)) {
    sent <- as_new_rows(object, newdata, "newdata")
    return(by_cell("residuals", object, sent, rownames(newdata), absent))
  }
  rows <- find_fitted_rows(object, parent.frame())
  if (is.null(rows)) {
    abort("input", "The fitted data has changed or cannot be found. Give it as newdata.")
  }
  by_cell("residuals", object, as_fitted_rows(object, rows), rownames(rows), absent)
}

# A fit does not keep its data. What its call finds now is used only if it is still the same.
find_fitted_rows <- function(fit, env) {
  call <- fit[["call"]]$expression
  find <- function() {
    rows <- eval(if (is.null(fit$terms)) call$x else call$data, env)
    if (!is.null(fit$terms)) rows <- as.data.frame(rows)[rownames(fit$x), , drop = FALSE]
    if (call_python("is_fitted_data", fit = fit, x = as_fitted_rows(fit, rows))) rows
  }
  tryCatch(find(), error = function(problem) NULL)
}

#' @rdname attenpca-methods
#' @export
update.attenpca <- function(object, ..., evaluate = TRUE) {
  call <- object[["call"]]$expression
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  names(changes) <- sub("^$", "x", methods::allNames(changes))
  if (is.null(call)) {
    # A fit from Python has no call, but its settings say how it was made.
    if (is.null(changes$x)) abort("input", "This fit has no call to update. Give its data as x.")
    call <- as.call(list(quote(attenpca::refit), object))
  } else if (!is.null(object$settings$rng)) {
    call$seed <- object$settings$rng
  }
  if (inherits(changes$x, "call") && identical(changes$x[[1]], quote(`~`))) {
    changes$x <- stats::update.formula(stats::formula(object$terms), eval(changes$x))
  }
  call <- as.call(replace(as.list(call), names(changes), changes))
  if (evaluate) eval(call, parent.frame()) else call
}

#' Fit other rows as a fit was made
#'
#' @param fit A fit.
#' @param x Data with the fit's columns.
#' @param retune If `FALSE`, hold the strength, window, blend or mask rate that the fit chose.
#' @param ... Options of the estimator to change. A weighted fit needs `weights` again.
#' @return A fit.
#' @examples
#' refit(fit_projector(USArrests, 2), USArrests[1:30, ], retune = FALSE)
#' @export
refit <- function(fit, x, ..., retune = TRUE) {
  changes <- list(...)
  names(changes) <- sub("^seed$", "rng", names(changes))
  if (!is.null(changes$init)) changes$init <- as_basis(changes$init, "init")
  labelled <- names(changes) %in% c("folds", "groups")
  changes[labelled] <- lapply(changes[labelled], as_labels)
  if (!is.null(changes$validation)) changes$validation <- as_new_rows(fit, changes$validation)
  given <- list("refit", fit = fit, x = as_new_rows(fit, x), retune = retune)
  result <- do.call(call_python, c(given, as_numeric_options(changes)))
  result$terms <- fit$terms
  result[["call"]]$variables <- fit[["call"]]$variables
  with_names(result, rownames(x), rownames(fit$rotation))
}
