python_table <- function(.name, ...) counted_from_one(new_frame(call_python(.name, ...)))

counted_from_one <- function(table) {
  # Where there are no names, Python gives positions from 0.
  for (key in intersect(c("row", "column"), names(table))) {
    if (is.numeric(table[[key]])) table[[key]] <- table[[key]] + 1L
  }
  table
}

#' Results as data frames
#'
#' `report_table()` gives the loadings as a paper prints them, ready for `knitr::kable()`: sorted by
#' component, with `"estimate [lower, upper]"` in each cell.
#'
#' @param fit A fit or a rotation.
#' @param correlations If `TRUE`, each column's correlations with the scores.
#' @param result A bootstrap or its intervals; or, for estimates alone, a fit or a rotation.
#' @param top Keep each component's largest loadings, whose intervals are then simultaneous.
#' @param digits Decimal places.
#' @param found The result of [outliers_pca()].
#' @param choice The result of [choose_rank()].
#' @param risk The result of [theoretical_risk()] or [simulate_risk()].
#' @param interval The result of `confint()` on a bootstrap.
#' @param ... Results of [compare_pca()], or lists of them. Names label the data sets.
#' @param level The confidence level.
#' @param wide If `TRUE`, a row for each comparison, and `"gain [lower, upper]"` for each method.
#' @return A data frame. The gain table has `method`, `rank`, `n_fit`, `repeats`, `gain` (percent),
#'   `lower`, `upper`, `win_rate`, `mean_alpha`, `alpha_above_half`, `p_value`, and `p_holm`, which
#'   is adjusted over the whole table.
#' @examples
#' fit <- fit_projector(attitude, 2)
#' variance_table(fit)
#' loadings_table(fit)
#' head(path_table(fit))
#' gain_table(attitude = compare_pca(attitude, 2, repeats = 10))
#' @name tables
NULL

#' @rdname tables
#' @export
loadings_table <- function(fit, correlations = FALSE) {
  python_table("loadings_table", fit = fit, correlations = correlations)
}

#' @rdname tables
#' @export
report_table <- function(result, top = NULL, level = 0.95, digits = 2) {
  python_table("report_table", result = result, top = top, level = level, digits = digits)
}

#' @rdname tables
#' @export
outlier_table <- function(found) python_table("outlier_table", found = found)

#' @rdname tables
#' @export
scores_table <- function(fit) {
  table <- python_table("scores_table", fit = fit)
  if (!is.null(rownames(scores_of(fit)))) table$row <- rownames(scores_of(fit))
  table
}

#' @rdname tables
#' @export
variance_table <- function(fit) python_table("variance_table", fit = fit)

#' @rdname tables
#' @export
path_table <- function(fit) python_table("path_table", fit = fit)

#' @rdname tables
#' @export
rank_table <- function(choice) python_table("rank_table", choice = choice)

#' @rdname tables
#' @export
risk_table <- function(risk) python_table("risk_table", risk = risk)

#' @rdname tables
#' @export
interval_table <- function(interval) python_table("interval_table", interval = interval)

#' @rdname tables
#' @export
gain_table <- function(..., level = 0.95, wide = FALSE) {
  comparisons <- one_name_each(list(...))
  if (wide) {
    return(python_table("wide_gain_table", comparisons = comparisons, level = level))
  }
  table <- python_table("gain_table", comparisons = comparisons, level = level)
  table$p_holm <- stats::p.adjust(table$p_value, "holm")
  table
}

# R's names may repeat or be absent, which a Python dictionary's cannot.
one_name_each <- function(items) {
  if (is.object(items) || !is.list(items)) {
    return(items)
  }
  wrap <- function(item, name) if (nzchar(name)) stats::setNames(list(item), name) else item
  unname(Map(wrap, lapply(items, one_name_each), as_utf8(methods::allNames(items))))
}
