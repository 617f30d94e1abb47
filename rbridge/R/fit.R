# The fit as an S3 object, built from Python's record and turned back into it.

component_names <- function(rank, rotation = NULL) {
  paste0(if (is.null(rotation) || rotation == "none") "PC" else "RC", seq_len(rank))
}

new_fit <- function(record) {
  components <- component_names(ncol(record$loadings))
  columns <- record$columns
  settings <- record$settings
  fit <- list(
    sdev = sqrt(c(record$variances, further_variances(record))),
    rotation = with_dimnames(record$loadings, columns, components),
    center = if (isFALSE(settings$center)) FALSE else stats::setNames(record$center, columns),
    scale = if (isFALSE(settings$scale)) FALSE else stats::setNames(record$scale, columns),
    x = with_dimnames(nan_to_na(record$scores), record$rows, components)
  )
  correlations <- record$correlations
  if (is.null(record$outside)) record$notes <- c(record$notes, level_note)
  record[c("loadings", "scores", "center", "scale", "columns", "rows", "correlations")] <- NULL
  fit <- c(fit, record)
  fit$eig <- eigenvalue_results(fit)
  fit$var <- variable_results(fit, correlations)
  if (length(fit$x) <= max_stored_scores) fit$ind <- individual_results(fit)
  fit$call <- list(scale.unit = isTRUE(record$settings$scale))
  class(fit) <- c("attenpca", "prcomp", "PCA")
  fit
}

level_note <- "Past the fitted rank, sdev shares out the remaining variance equally."

# As in prcomp(rank. = k), the squares of sdev add up to the total variance.
further_variances <- function(record) {
  if (!is.null(record$outside)) {
    return(record$outside)
  }
  count <- min(sum(!is.na(record$row_loss)), nrow(record$loadings)) - length(record$variances)
  rep(max(record$total_variance - sum(record$variances), 0) / max(count, 1), max(count, 0))
}

fit_to_wire <- function(fit, row_names) {
  fit <- unclass(fit)
  p <- nrow(fit$rotation)
  own <- c("sdev", "rotation", "x", "eig", "var", "ind", "call", "terms", "na.action")
  record <- fit[setdiff(names(fit), own)]
  record$notes <- setdiff(record$notes, level_note)
  record$center <- if (isFALSE(fit$center)) numeric(p) else unname(fit$center)
  record$scale <- if (isFALSE(fit$scale)) rep(1, p) else unname(fit$scale)
  c(
    wire("Fit",
      loadings = fit$rotation, scores = fit$x, columns = wire_text(rownames(fit$rotation)),
      rows = if (row_names) wire_text(rownames(fit$x))
    ),
    to_wire(record)
  )
}

check_fit <- function(fit) {
  if (!inherits(fit, "attenpca")) {
    abort("input", sprintf(
      "fit must be the result of an attenpca estimator; got a %s. %s",
      class(fit)[1], "The fit comes first, then the data."
    ))
  }
}

new_interval <- function(record) {
  components <- component_names(length(record$identified), record$rotation)
  for (part in c("estimate", "lower", "upper")) {
    if (record$what == "loadings") dimnames(record[[part]]) <- list(record$columns, components)
    if (startsWith(record$what, "variance")) names(record[[part]]) <- components
    if (record$what == "communalities") names(record[[part]]) <- record$columns
    if (record$what == "correlation") dimnames(record[[part]]) <- list(components, components)
  }
  structure(record, class = "attenpca_interval")
}
