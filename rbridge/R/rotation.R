#' Rotate a fit's components
#'
#' Turns the components so that each column loads on few of them, with the defaults of
#' `psych::principal()`. [bootstrap_pca()], the [tables] and the [plots] all take the result.
#'
#' @inheritParams attenpca-methods
#' @param fit Any fit.
#' @param method `"varimax"`, or the oblique `"promax"` or `"oblimin"`. `"none"` only multiplies
#'   the loadings by the components' standard deviations.
#' @param object A rotation.
#' @param ... Not used.
#' @return A list of `loadings` (for a scaled fit, correlations or standardised regression
#'   weights), `scores` of unit variance, `variances`, `variance_shares`, the components'
#'   `correlation`, `communalities`, and the `fit`. `predict()` gives the scores of new rows.
#' @examples
#' rotated <- rotate_pca(fit_projector(mtcars, 2, scale = TRUE))
#' rotated
#' report_table(bootstrap_pca(rotated, mtcars, n_resamples = 199))
#' @export
rotate_pca <- function(fit, method = "varimax") {
  check_fit(fit)
  new_rotation(replace(call_python("rotate", fit = fit, method = method), "fit", list(fit)))
}

new_rotation <- function(record) {
  components <- component_names(length(record$variances), record$method)
  columns <- rownames(record$fit$rotation)
  dimnames(record$loadings) <- list(columns, components)
  record$scores <- with_dimnames(nan_to_na(record$scores), rownames(record$fit$x), components)
  dimnames(record$correlation) <- list(components, components)
  names(record$communalities) <- columns
  structure(record, class = "attenpca_rotation")
}

is_rotation <- function(x) inherits(x, "attenpca_rotation")

fit_of <- function(x) if (is_rotation(x)) x$fit else x

scores_of <- function(x) if (is_rotation(x)) x$scores else x$x

loadings_of <- function(x) if (is_rotation(x)) x$loadings else x$rotation

#' @rdname rotate_pca
#' @export
predict.attenpca_rotation <- function(object, newdata = NULL, ..., absent = NULL) {
  scores <- predict(object$fit, newdata, ..., absent = absent) %*% object$to_scores
  with_dimnames(scores, rownames(scores), colnames(object$loadings))
}
