#' Multiple imputations for mice
#'
#' Turns the draws of [impute_pca()] into a `mids` object, so that `with()` and `mice::pool()` run
#' an analysis on each and combine the results by Rubin's rules.
#'
#' @param draws The result of `impute_pca(fit, x, draws = )`.
#' @param data The data frame that was imputed, with its gaps. Its other columns come along as they
#'   are; give those of the analysis to `impute_pca()` as `auxiliary`.
#' @return A `mids` object.
#' @examplesIf requireNamespace("mice", quietly = TRUE)
#' fit <- bayes_pca(airquality[, 1:3], 1, scale = TRUE)
#' draws <- impute_pca(fit, airquality, draws = 20, auxiliary = airquality["Temp"])
#' mice::pool(with(as_mids(draws, airquality), lm(Temp ~ Ozone + Wind)))
#' @export
as_mids <- function(draws, data) {
  if (!is.list(draws) || !length(draws) || !all(vapply(draws, is.matrix, NA))) {
    abort("input", "draws must be the result of impute_pca(fit, x, draws = ).")
  }
  data <- as.data.frame(data)
  columns <- imputed_columns(draws[[1]], data)
  data[columns] <- lapply(data[columns], function(x) replace(as_double(x), is.na(x), NA))
  where <- is.na(data) & col(data) %in% match(columns, names(data))
  # No model is run, so mice need not judge the columns.
  mids <- mice::mice(data,
    m = length(draws), where = where, method = "", maxit = 0,
    remove.collinear = FALSE, remove.constant = FALSE, allow.na = TRUE
  )
  for (index in seq_along(columns)) {
    gaps <- where[, columns[index]]
    mids$imp[[columns[index]]][] <- lapply(draws, function(draw) draw[gaps, index])
  }
  mids
}

imputed_columns <- function(draw, data) {
  columns <- if (is.null(colnames(draw))) names(data) else colnames(draw)
  for (name in setdiff(columns, names(data))) {
    abort("input", sprintf("data lacks the imputed column '%s'.", name))
  }
  given <- frame_data(data[columns], "data", NULL)$values
  if (!identical(dim(given), dim(draw)) || any(given != draw, na.rm = TRUE)) {
    abort("input", "data must be the rows that were imputed, in the same order.")
  }
  columns
}
