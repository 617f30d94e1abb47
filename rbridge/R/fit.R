# The fit as an S3 object, built from Python's record and turned back into it.

# factoextra's results for the rows are stored up to this many scores, and made on demand beyond.
max_stored_scores <- 1e5

component_names <- function(rank) paste0("PC", seq_len(rank))

new_fit <- function(record) {
  components <- component_names(ncol(record$loadings))
  columns <- record$columns
  fit <- list(
    sdev = sqrt(record$variances),
    rotation = with_dimnames(record$loadings, columns, components),
    center = if (isFALSE(record$settings$center)) FALSE else stats::setNames(record$center, columns),
    scale = if (isFALSE(record$settings$scale)) FALSE else stats::setNames(record$scale, columns),
    x = with_dimnames(nan_to_na(record$scores), record$rows, components)
  )
  record[c("loadings", "scores", "center", "scale", "columns", "rows")] <- NULL
  fit <- c(fit, record)
  shares <- 100 * fit$variance_shares
  fit$eig <- cbind(fit$variances, shares, cumsum(shares), deparse.level = 0)
  dimnames(fit$eig) <- list(
    paste("comp", seq_along(shares)),
    c("eigenvalue", "percentage of variance", "cumulative percentage of variance")
  )
  fit$var <- variable_results(fit)
  if (length(fit$x) <= max_stored_scores) fit$ind <- individual_results(fit)
  fit$call <- list(scale.unit = isTRUE(record$settings$scale))
  class(fit) <- c("attenpca", "prcomp", "PCA")
  fit
}

fit_to_wire <- function(fit, row_names) {
  fit <- unclass(fit)
  p <- nrow(fit$rotation)
  own <- c("sdev", "rotation", "x", "eig", "var", "ind", "call", "terms")
  record <- fit[setdiff(names(fit), own)]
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

# factoextra would take its denominators from the k components alone, so it is given the results.
as_dimensions <- function(x) {
  colnames(x) <- paste0("Dim.", seq_len(ncol(x)))
  x
}

variable_results <- function(fit) {
  loadings <- as_dimensions(fit$rotation)
  coord <- loadings * rep(fit$sdev, each = nrow(loadings))
  # As factoextra has them for prcomp: cor and cos2 are correlations only for scaled data.
  list(coord = coord, cor = coord, cos2 = coord^2, contrib = 100 * loadings^2)
}

individual_results <- function(fit) {
  coord <- as_dimensions(fit$x)
  if (is.null(rownames(coord))) rownames(coord) <- seq_len(nrow(coord))
  squares <- coord^2
  n <- sum(!is.na(fit$row_loss))
  list(
    coord = coord,
    cos2 = squares / (rowSums(squares) + fit$row_loss),
    contrib = 100 * squares / rep(n * fit$variances, each = nrow(coord))
  )
}

#' @export
`$.attenpca` <- function(x, name) {
  value <- .subset2(x, name)
  if (is.null(value) && name == "ind") individual_results(unclass(x)) else value
}

new_interval <- function(record) {
  components <- component_names(length(record$identified))
  for (part in c("estimate", "lower", "upper")) {
    if (record$what == "loadings") dimnames(record[[part]]) <- list(record$columns, components)
    if (startsWith(record$what, "variance")) names(record[[part]]) <- components
  }
  structure(record, class = "attenpca_interval")
}
