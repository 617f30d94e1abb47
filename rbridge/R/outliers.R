#' Outlying rows
#'
#' A row may lie far out within the subspace (its score distance) or far from it (its orthogonal
#' distance). A fitted row lies nearer its subspace than a new one does, so each is measured against
#' a fit that left it out, and the cut-offs come from those distances.
#'
#' @inheritParams bootstrap_pca
#' @param new Rows to judge in place of those of `x`.
#' @param level About the chance that a clean row stays within each cut-off.
#' @return A list of `score_distance`, `orthogonal_distance`, `score_cutoff`, `orthogonal_cutoff`
#'   and `flagged`, for [outlier_table()] and `plot()`.
#' @examples
#' found <- outliers_pca(fit_projector(state.x77, 3, scale = TRUE), state.x77)
#' found
#' plot(found)
#' @export
outliers_pca <- function(fit, x, new = NULL, level = 0.975, absent = NULL) {
  fit <- fit_of(fit)
  found <- call_python("outliers",
    fit = fit, x = as_fitted_rows(fit, x), level = level, absent = absent,
    new = if (!is.null(new)) as_new_rows(fit, new, "new")
  )
  rows <- rownames(if (is.null(new)) fit$x else new)
  found["rows"] <- list(rows)
  for (part in c("score_distance", "orthogonal_distance", "flagged")) {
    found[[part]] <- stats::setNames(nan_to_na(found[[part]]), rows)
  }
  found
}
