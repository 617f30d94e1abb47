#' Fill in or predict cells
#'
#' `impute_pca()` fills the missing cells of `x`, and leaves the observed ones untouched.
#' `predict_cells()` gives chosen cells only, for data too large to fill in.
#' `reconstruction_loss()` gives each row's squared error on its observed cells, in scaled units.
#'
#' @inheritParams fit_projector
#' @param fit A fit.
#' @param x Rows with the fit's columns: the fitted ones, or new ones.
#' @param draws `NULL` for conditional means; or a number of multiple imputations, which carry the
#'   uncertainty of the cells and of their model. See [as_mids()].
#' @param auxiliary For the fitted data, a data frame or vector of further variables, factors
#'   included, that only inform the fill. Give every variable of a later analysis, or its
#'   associations with `x` will be too weak.
#' @param bounds `c(lower, upper)`, or a list of the two with a value for each column, or
#'   for some columns by name.
#' @param rows,columns Paired positions or names. Columns are in the fit's order.
#' @return `impute_pca()`: a matrix of the fit's columns in the order of `x`, or with `draws` a list
#'   of them. The others: a vector.
#' @examples
#' air <- airquality[, 1:4]
#' fit <- bayes_pca(air, 2, scale = TRUE)
#' head(impute_pca(fit, air, bounds = c(0, Inf)))
#' predict_cells(fit, air, rows = c(5, 6), columns = c("Ozone", "Solar.R"))
#' mean(reconstruction_loss(fit, air))
#' @export
impute_pca <- function(fit, x, draws = NULL, bounds = NULL, seed = NULL, auxiliary = NULL,
                       absent = NULL) {
  sent <- as_new_rows(fit, x)
  side <- function(value) if (!is.null(value)) as_data(value, "bounds")
  filled <- call_python("impute",
    fit = fit, x = sent, draws = draws, auxiliary = as_auxiliary(auxiliary), absent = absent,
    bounds = if (!is.null(bounds)) lapply(unname(bounds), side),
    rng = if (is.null(draws)) 0 else seed_or_draw(seed)
  )
  named <- function(rows) with_dimnames(nan_to_na(rows), rownames(x), callers_columns(fit, sent))
  if (is.null(draws)) {
    return(named(filled))
  }
  lapply(seq_len(draws), function(draw) named(matrix(filled[draw, , ], dim(filled)[2])))
}

#' @rdname impute_pca
#' @export
predict_cells <- function(fit, x, rows, columns, absent = NULL) {
  nan_to_na(call_python("predict_cells",
    fit = fit, x = as_new_rows(fit, x), rows = positions(rows, rownames(x), "rows"),
    columns = positions(columns, rownames(fit$rotation), "columns"), by = "position",
    absent = absent
  ))
}

positions <- function(chosen, names, what) {
  if (!is.character(chosen) && !is.factor(chosen)) {
    return(chosen)
  }
  found <- match(as.character(chosen), names)
  for (name in chosen[is.na(found) | chosen %in% names[duplicated(names)]]) {
    abort("input", sprintf("%s has '%s', which names none or several of them.", what, name))
  }
  found
}

#' @rdname impute_pca
#' @export
reconstruction_loss <- function(fit, x, absent = NULL) {
  losses <- call_python("reconstruction_loss", fit = fit, x = as_new_rows(fit, x), absent = absent)
  stats::setNames(nan_to_na(losses), rownames(x))
}

#' Distance between subspaces
#'
#' @param a,b Fits, or matrices whose columns span the subspaces.
#' @return The Frobenius sin theta distance, from 0 to the square root of the rank.
#' @examples
#' sin_theta(fit_projector(USArrests, 2, alpha = 0.5), prcomp(USArrests)$rotation[, 1:2])
#' @export
sin_theta <- function(a, b) {
  call_python("sin_theta", a = as_basis(a, "a"), b = as_basis(b, "b"))
}

# A basis has a row for each column of the data, so its row names are the ones that matter.
as_basis <- function(x, name) {
  if (is.null(x) || inherits(x, "attenpca")) {
    return(x)
  }
  x <- as.matrix(unclass(as.matrix(x)))
  c(as_data(x, name), list(rows = wire_text(rownames(x))))
}
