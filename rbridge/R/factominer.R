# What FactoMineR and factoextra read from an object of class "PCA".

# The results for the rows are stored up to this many scores, and made on demand beyond.
max_stored_scores <- 1e5

as_dimensions <- function(x) {
  colnames(x) <- paste0("Dim.", seq_len(ncol(x)))
  x
}

eigenvalue_results <- function(fit) {
  shares <- 100 * fit$variance_shares
  names <- c("eigenvalue", "percentage of variance", "cumulative percentage of variance")
  table <- cbind(fit$variances, shares, cumsum(shares))
  with_dimnames(table, paste("comp", seq_along(shares)), names)
}

variable_results <- function(fit, correlations) {
  loadings <- as_dimensions(fit$rotation)
  dimnames(correlations) <- dimnames(loadings)
  list(
    coord = loadings * rep(sqrt(fit$variances), each = nrow(loadings)), cor = correlations,
    cos2 = correlations^2, contrib = 100 * loadings^2
  )
}

row_weights <- function(fit) if (is.null(fit$weights)) rep(1, nrow(fit$x)) else fit$weights

individual_results <- function(fit) {
  coord <- as_dimensions(fit$x)
  if (is.null(rownames(coord))) rownames(coord) <- seq_len(nrow(coord))
  squares <- coord^2
  weighted <- squares * row_weights(fit)
  list(
    coord = coord,
    cos2 = squares / (rowSums(squares) + fit$row_loss),
    contrib = 100 * weighted / rep(colSums(weighted, na.rm = TRUE), each = nrow(coord))
  )
}

#' @export
`$.attenpca` <- function(x, name) {
  value <- .subset2(x, name)
  if (is.null(value) && name == "ind") {
    return(individual_results(unclass(x)))
  }
  reader <- if (name == "call") environmentName(topenv(parent.frame())) else ""
  if (reader %in% c("FactoMineR", "factoextra") && is.null(value[["X"]])) {
    return(c(value, data_for_factominer(x, required = reader == "FactoMineR")))
  }
  value
}

# Those packages expect a fit to hold its data. Ours looks for it in the calls that led here.
data_for_factominer <- function(fit, required) {
  call <- fit[["call"]]$expression
  names <- all.vars(if (is.null(fit$terms)) call$x else call$data)
  frames <- Filter(function(frame) any(names %in% ls(frame, sorted = FALSE)), rev(sys.frames()))
  for (frame in c(frames, globalenv())) {
    found <- find_fitted_rows(fit, frame)
    if (!is.null(found)) break
  }
  if (is.null(found)) {
    if (required) abort("input", "FactoMineR needs the fitted data, which has changed or is gone.")
    return(NULL)
  }
  x <- as.data.frame(impute_pca(fit, found), row.names = rownames(individual_results(fit)$coord))
  weights <- row_weights(fit)
  list(X = x, row.w.init = weights, row.w = weights / sum(weights), ncp = ncol(fit$rotation))
}
