# Plots of searches and comparisons: strengths, ranks, risks and gains.

circle_chosen <- function(x, y, chosen) graphics::points(x[chosen], y[chosen], cex = 2.5)

draw_blend <- function(table, ...) {
  used <- table$weight > 0
  labels <- paste0(table$candidate, ifelse(used, sprintf(" (%.0f%%)", 100 * table$weight), ""))
  cex <- min(0.8, (0.6 * graphics::par("fin")[1] - 0.4) / max(graphics::strwidth(labels, "inches")))
  old <- widen_margin(labels, cex)
  on.exit(graphics::par(old))
  limits <- call_python("loss_limits", losses = table$loss)
  y <- rev(seq_along(labels))
  defaults <- list(pmin(table$loss, limits[2]), y,
    xlim = limits, pch = ifelse(table$loss > limits[2], 62, 19), cex = 0.7 + 2 * table$weight,
    col = ifelse(used, "steelblue", "grey60"), yaxt = "n", xlab = "held-out loss per row", ylab = ""
  )
  draw(plot, defaults, ...)
  graphics::abline(v = table$loss[1], col = "grey")
  graphics::mtext(labels, 2, 0.5, at = y, las = 1, cex = cex * graphics::par("cex"))
}

draw_path <- function(table, ...) {
  if (!is.null(table$weight)) {
    return(draw_blend(table, ...))
  }
  strength <- table[[1]]
  curves <- if (is.null(table$window)) "diagonal" else paste("window", table$window)
  curves <- rep_len(sub("window NA", "diagonal", curves), nrow(table))
  names <- unique(curves)
  defaults <- list(strength, table$loss,
    type = "n", xlab = sub("_", " ", names(table)[1]), ylab = "held-out loss per row",
    xlim = if (length(names) > 1) beside_legend(range(strength), names),
    ylim = call_python("loss_limits", losses = table$loss)
  )
  draw(plot, defaults, ...)
  for (index in seq_along(names)) {
    on <- curves == names[index]
    graphics::lines(strength[on], table$loss[on], type = "o", pch = 20, col = index)
  }
  circle_chosen(strength, table$loss, table$chosen)
  if (length(names) > 1) draw_legend(names, col = seq_along(names), lty = 1)
}

#' @rdname plots
#' @export
plot.attenpca_rank_choice <- function(x, ...) {
  parallel <- identical(x$method, "parallel")
  shown <- if (parallel) x$eigenvalues else x$loss
  defaults <- list(x$ranks, shown,
    type = "o", pch = 20,
    ylim = range(shown, x$thresholds, shown - x$se, shown + x$se, na.rm = TRUE),
    xlab = if (parallel) "component" else "rank",
    ylab = if (parallel) "eigenvalue" else "held-out loss per cell"
  )
  draw(plot, defaults, ...)
  graphics::segments(x$ranks, shown - x$se, x$ranks, shown + x$se)
  if (parallel) {
    graphics::lines(x$ranks, x$thresholds, lty = 2, col = 2)
    draw_legend(c("data", "permuted, 95th percentile"), lty = 1:2, col = 1:2)
  }
  circle_chosen(x$ranks, shown, x$ranks == x$rank)
  invisible(x)
}

#' @rdname plots
#' @export
plot.attenpca_risk <- function(x, simulated = NULL, ...) {
  theory <- inherits(x, "attenpca_risk")
  if (!theory) simulated <- x
  bars <- cbind(simulated$excess_risk - 2 * simulated$se, simulated$excess_risk + 2 * simulated$se)
  defaults <- list(x$alpha, x$excess_risk,
    type = if (theory) "l" else "n", ylim = range(x$excess_risk, bars, na.rm = TRUE),
    xlab = "alpha", ylab = "excess risk"
  )
  draw(plot, defaults, ...)
  if (theory) {
    graphics::abline(v = x$best_alpha, lty = 3)
    graphics::points(x$alpha[!x$reliable], x$excess_risk[!x$reliable], pch = 4, col = 2)
  }
  if (!is.null(simulated)) {
    graphics::points(simulated$alpha, simulated$excess_risk, pch = 20, col = 4)
    graphics::segments(simulated$alpha, bars[, 1], simulated$alpha, bars[, 2], col = 4)
  }
  invisible(x)
}

#' @export
plot.attenpca_simulated_risk <- plot.attenpca_risk

#' @rdname plots
#' @export
plot.attenpca_comparison <- function(x, ..., level = 0.95, main = NULL) {
  table <- gain_table(x, ..., level = level)
  several <- sum(is.na(table$p_value)) > 1
  table <- table[!is.na(table$p_value), ]
  labels <- table$method
  if (several) {
    labels <- paste(table$data, sprintf("N = %d, rank %d: %s", table$n_fit, table$rank, labels))
  }
  old <- widen_margin(labels)
  on.exit(graphics::par(old))
  y <- rev(seq_along(labels))
  plot(table$gain, y,
    xlim = range(0, table$lower, table$upper), ylim = range(y) + c(-0.5, 0.5), pch = 19, yaxt = "n",
    xlab = sprintf("gain over PCA (%%), with %g%% intervals", 100 * level), ylab = "", main = main
  )
  graphics::abline(v = 0, col = "grey")
  graphics::segments(table$lower, y, table$upper, y)
  graphics::axis(2, y, labels, las = 1)
  invisible(x)
}
