#' Plots of fits and results
#'
#' `plot()` of a fit draws its scree plot, biplot, search curve or loadings. Of an interval, it
#' draws the loadings with their bounds: a curve with a band for columns in sequence, and images
#' for a grid. It also draws the curves of [choose_rank()] and [theoretical_risk()], and a forest
#' plot of comparisons.
#'
#' @param x A fit or another result.
#' @param type What to draw.
#' @param component,choices The component, or the two components, to draw.
#' @param layout The columns' shape; by default, the fit's.
#' @param simulated The result of [simulate_risk()], to draw over the theory.
#' @param npcs The number of components in a scree plot.
#' @param main A title.
#' @param level The confidence level.
#' @param ... Graphical parameters; for a comparison, further comparisons.
#' @return `x`, invisibly.
#' @examples
#' fit <- fit_projector(attitude, 2)
#' plot(fit)
#' plot(fit, "path")
#' biplot(fit)
#' plot(confint(bootstrap_pca(update(fit, rank = 1), attitude, n_resamples = 99)))
#' @name plots
NULL

#' @rdname plots
#' @export
plot.attenpca <- function(x, type = "scree", component = 1, layout = x$settings$layout, ...) {
  # prcomp's own types come first, so that "b" and "l" mean what they do there.
  types <- c("barplot", "lines", "scree", "biplot", "path", "loadings")
  type <- types[startsWith(types, type[1])][1]
  if (is.na(type)) abort("input", paste0("type must be one of ", toString(dQuote(types, FALSE)), "."))
  if (type != "loadings" && !(missing(component) && missing(layout))) {
    abort("input", 'component and layout go with type = "loadings".')
  }
  switch(type,
    scree = screeplot(x, ...),
    biplot = biplot(x, ...),
    path = draw_path(path_table(x), ...),
    loadings = draw_loadings(list(replace(x$rotation, x$blank, NA)), component, layout, TRUE, ...),
    screeplot(x, type = type, ...)
  )
  invisible(x)
}

# Calls a plotting function with defaults that the user's parameters override.
draw <- function(.draw, .defaults, ...) {
  overridden <- methods::allNames(.defaults) %in% setdiff(...names(), "")
  do.call(.draw, c(.defaults[!overridden], list(...)))
}

#' @rdname plots
#' @importFrom stats biplot screeplot
#' @export
screeplot.attenpca <- function(x, npcs = ncol(x$rotation), type = c("barplot", "lines"), ...) {
  shown <- utils::head(c(x$variance_shares, x$outside / x$total_variance), npcs)
  shares <- stats::setNames(100 * shown, component_names(length(shown)))
  defaults <- list(shares, ylab = "share of total variance (%)", ylim = c(0, 1.1 * max(shares)))
  if (match.arg(type) == "barplot") {
    places <- draw(graphics::barplot, defaults, ...)
  } else {
    places <- seq_along(shares)
    draw(plot, c(list(places), defaults, type = "b", xlab = "", xaxt = "n"), ...)
    graphics::axis(1, places, names(shares))
  }
  graphics::text(places, shares, percent(shown), pos = 3, xpd = NA)
  invisible(x)
}

axis_titles <- function(fit, choices) {
  if (length(choices) != 2 || !all(choices %in% seq_along(fit$variances))) {
    abort("input", sprintf("Choose two components from the fit's %d.", length(fit$variances)))
  }
  sprintf("PC%d (%s)", choices, percent(fit$variance_shares[choices]))
}

#' @rdname plots
#' @export
biplot.attenpca <- function(x, choices = 1:2, ...) {
  titles <- axis_titles(x, choices)
  scores <- x$x[!is.na(x$x[, 1]), , drop = FALSE]
  plain <- structure(list(sdev = x$sdev, rotation = x$rotation, x = scores), class = "prcomp")
  draw(biplot, list(plain, choices = choices, xlab = titles[1], ylab = titles[2]), ...)
  invisible(x)
}

circle_chosen <- function(x, y, chosen) graphics::points(x[chosen], y[chosen], cex = 2.5)

draw_path <- function(table, ...) {
  strength <- table[[1]]
  curves <- if (is.null(table$window)) "diagonal" else paste("window", table$window)
  curves <- rep_len(sub("window NA", "diagonal", curves), nrow(table))
  labels <- list(xlab = sub("_", " ", names(table)[1]), ylab = "held-out loss per row")
  draw(plot, c(list(strength, table$loss, type = "n"), labels), ...)
  names <- unique(curves)
  for (index in seq_along(names)) {
    on <- curves == names[index]
    graphics::lines(strength[on], table$loss[on], type = "o", pch = 20, col = index)
  }
  circle_chosen(strength, table$loss, table$chosen)
  if (length(names) > 1) {
    graphics::legend("bottomleft", names, col = seq_along(names), lty = 1, bty = "n")
  }
}

#' @rdname plots
#' @export
plot.attenpca_interval <- function(x, component = 1, layout = x$layout, ...) {
  if (x$what != "loadings") abort("input", "Only intervals for loadings are plotted.")
  draw_loadings(x[c("lower", "estimate", "upper")], component, layout, x$identified[component], ...)
  invisible(x)
}

# `layers` holds the loadings alone, or between their lower and upper bounds.
draw_loadings <- function(layers, component, layout, identified, ...) {
  if (!isTRUE(component %in% seq_len(ncol(layers[[1]])))) {
    abort("input", sprintf("component must be from 1 to %d.", ncol(layers[[1]])))
  }
  values <- do.call(cbind, lapply(layers, function(layer) layer[, component]))
  if (!is.null(layout) && prod(layout) != nrow(values)) {
    abort("input", sprintf("layout must multiply to the number of columns, %d.", nrow(values)))
  }
  title <- paste0("PC", component, if (!identified) " (not identified)")
  if (length(layout) > 1) {
    return(draw_images(values, layout, title, ...))
  }
  draw_curve(values, layout, title, ...)
}

draw_curve <- function(values, layout, title, ...) {
  place <- seq_len(nrow(values))
  named <- !is.null(rownames(values)) && length(place) <= 30
  defaults <- list(range(place), range(values, 0, na.rm = TRUE),
    type = "n", main = title, xlab = if (named) "" else "column", ylab = "loading",
    xaxt = if (named) "n" else "s"
  )
  draw(plot, defaults, ...)
  if (named) graphics::axis(1, place, rownames(values), las = 2, cex.axis = 0.8)
  graphics::abline(h = 0, col = "grey")
  if (ncol(values) > 1 && is.null(layout)) {
    graphics::segments(place, values[, 1], place, values[, 3])
  } else if (ncol(values) > 1) {
    band <- c(values[, 1], rev(values[, 3]))
    graphics::polygon(c(place, rev(place)), band, col = "lightblue", border = NA)
  }
  estimate <- values[, (ncol(values) + 1) / 2]
  graphics::lines(place, estimate, type = if (is.null(layout)) "p" else "l", pch = 19)
}

draw_images <- function(values, layout, title, ...) {
  old <- graphics::par(mar = c(3, 1, 3, 1))
  if (ncol(values) > 1) old <- c(old, graphics::par(mfrow = c(1, 3)))
  on.exit(graphics::par(old))
  titles <- if (ncol(values) > 1) c("lower", title, "upper") else title
  limit <- max(abs(values), na.rm = TRUE)
  for (index in seq_along(titles)) {
    image <- matrix(values[, index], layout[1])
    defaults <- list(seq_len(ncol(image)), seq_len(nrow(image)), t(image),
      zlim = c(-limit, limit), ylim = c(nrow(image) + 0.5, 0.5), asp = 1, axes = FALSE,
      col = grDevices::hcl.colors(51, "Blue-Red 3"), main = titles[index], xlab = "", ylab = ""
    )
    draw(graphics::image, defaults, ...)
    blank <- which(is.na(image), arr.ind = TRUE) - 0.5
    graphics::rect(blank[, 2], blank[, 1], blank[, 2] + 1, blank[, 1] + 1, col = "grey60", border = NA)
    graphics::mtext(sprintf("blue %.2g to red %.2g", -limit, limit), 1, cex = 0.8)
  }
}

#' @rdname plots
#' @export
plot.attenpca_rank_choice <- function(x, ...) {
  defaults <- list(x$ranks, x$loss,
    type = "o", pch = 20, ylim = range(x$loss - x$se, x$loss + x$se),
    xlab = "rank", ylab = "held-out loss per cell"
  )
  draw(plot, defaults, ...)
  graphics::segments(x$ranks, x$loss - x$se, x$ranks, x$loss + x$se)
  circle_chosen(x$ranks, x$loss, x$ranks == x$rank)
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
  width <- max(graphics::strwidth(labels, "inches")) + 0.4
  old <- graphics::par(mai = replace(graphics::par("mai"), 2, width))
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
