python_table <- function(.name, ...) {
  table <- new_frame(call_python(.name, ...))
  # Where there are no names, Python gives positions from 0.
  for (key in intersect(c("row", "column"), names(table))) {
    if (is.numeric(table[[key]])) table[[key]] <- table[[key]] + 1L
  }
  table
}

#' Results as data frames
#'
#' @param fit A fit.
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
loadings_table <- function(fit) python_table("loadings_table", fit = fit)

#' @rdname tables
#' @export
scores_table <- function(fit) {
  table <- python_table("scores_table", fit = fit)
  if (!is.null(rownames(fit$x))) table$row <- rownames(fit$x)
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

print_result <- function(x, title, table = NULL, digits = 4, ...) {
  writeLines(title)
  if (!is.null(table)) print(table, digits = digits, row.names = FALSE, ...)
  writeLines(strwrap(as.character(x[["notes"]])))
  invisible(x)
}

#' @export
print.attenpca_bootstrap <- function(x, ...) {
  print_result(x, sprintf(
    "attenpca bootstrap (%s, rank %d): %d resamples of %d %s, %d failed, %d not converged",
    x$fit$method, ncol(x$fit$rotation), x$n_resamples, x$n_units,
    if (x$n_units == x$n_rows) "rows" else "groups", x$n_failed, x$n_unconverged
  ))
}

#' @export
print.attenpca_interval <- function(x, ...) {
  table <- interval_table(x)
  kind <- if (isTRUE(x$simultaneous)) "simultaneous intervals" else "intervals"
  title <- sprintf("attenpca %g%% %s for %s (%s)", 100 * x$level, kind, x$what, x$method)
  print_result(x, title, table[setdiff(names(table), c("what", "level", "method"))], ...)
}

#' @export
as.data.frame.attenpca_interval <- function(x, ...) interval_table(x)

#' @export
print.attenpca_comparison <- function(x, ...) {
  title <- sprintf(
    "attenpca comparison: rank %d, %d fitting rows, %d repeats; %s",
    x$rank, x$n_fit, ncol(x$loss), "gain over pca (%) with its 95% interval"
  )
  print_result(x, title, gain_table(x)[-1, c("method", "gain", "lower", "upper", "win_rate")], ...)
}

#' @export
print.attenpca_gain <- function(x, ...) {
  title <- sprintf("attenpca gain (%%) with its %g%% interval", 100 * x$level)
  print_result(x, title, list2DF(unclass(x)[c("estimate", "lower", "upper", "p_value")]), ...)
}

#' @export
print.attenpca_rank_choice <- function(x, ...) {
  print_result(x, sprintf("attenpca rank choice: %d", x$rank), rank_table(x), ...)
}

#' @export
print.attenpca_risk <- function(x, ...) {
  title <- sprintf("attenpca risk: rank %d, n = %g, best alpha %.3g", x$rank, x$n, x$best_alpha)
  print_result(x, title, risk_table(x), ...)
}

#' @export
print.attenpca_simulated_risk <- print.attenpca_risk
