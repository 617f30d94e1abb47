# Results print in one screen; their tables have every row.

screen_rows <- 25

print_result <- function(x, title, table = NULL, digits = 4, ...) {
  writeLines(title)
  if (NROW(table)) print(utils::head(table, screen_rows), digits = digits, row.names = FALSE, ...)
  if (NROW(table) > screen_rows) writeLines(sprintf("... %d more rows", nrow(table) - screen_rows))
  writeLines(strwrap(as.character(x[["notes"]])))
  invisible(x)
}

# Each component's largest loadings, if all would not fit.
screen_top <- function(loadings) {
  if (nrow(loadings) > screen_rows) max(screen_rows %/% ncol(loadings), 1)
}

#' @export
print.attenpca_rotation <- function(x, digits = 2, ...) {
  title <- sprintf(
    "attenpca rotation (%s): %d rows, %d columns, rank %d\n  variance shares %s",
    x$method, nrow(x$scores), nrow(x$loadings), ncol(x$loadings),
    toString(percent(x$variance_shares), width = 70)
  )
  print_result(x, title, report_table(x, screen_top(x$loadings), digits = digits), ...)
}

#' @export
summary.attenpca_bootstrap <- function(object, level = 0.95, top = NULL, digits = 2, ...) {
  refuse_extra(list(...))
  structure(
    call_python("summary_tables", result = object, level = level, top = top, digits = digits),
    class = "attenpca_summary"
  )
}

#' @export
summary.attenpca_rotation <- summary.attenpca_bootstrap

#' @export
print.attenpca_summary <- function(x, ...) {
  writeLines(x$title)
  for (caption in names(x$tables)) {
    writeLines(caption)
    print(counted_from_one(new_frame(x$tables[[caption]])), row.names = FALSE, ...)
  }
  writeLines(strwrap(x$notes))
  invisible(x)
}

#' @export
print.attenpca_outliers <- function(x, ...) {
  title <- sprintf(
    "attenpca outliers: %d of %d rows, level %g\n  cut-offs: score %.4g, orthogonal %.4g",
    sum(x$flagged), length(x$flagged), x$level, x$score_cutoff, x$orthogonal_cutoff
  )
  print_result(x, title, outlier_table(x)[x$flagged, 1:3], ...)
}

#' @export
as.data.frame.attenpca_outliers <- function(x, ...) outlier_table(x)

#' @export
print.attenpca_bootstrap <- function(x, ...) {
  print_result(x, sprintf(
    "attenpca bootstrap (%s, rank %d): %d resamples of %d %s, %d failed, %d not converged",
    c(x$rotated$rotation$method, x$fit$method)[1], ncol(x$fit$rotation), x$n_resamples,
    x$n_units, if (x$n_units == x$n_rows) "rows" else "groups", x$n_failed, x$n_unconverged
  ))
}

#' @export
print.attenpca_interval <- function(x, ...) {
  table <- if (x$what == "loadings") report_table(x) else interval_table(x)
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
