# Plots of the rows: scores, biplots and the outlier map.

axis_titles <- function(fit, choices) {
  if (length(choices) != 2 || !all(choices %in% seq_along(fit$variances))) {
    abort("input", sprintf("Choose two components from the fit's %d.", length(fit$variances)))
  }
  sprintf("%s (%s)", colnames(loadings_of(fit))[choices], percent(fit$variance_shares[choices]))
}

as_groups <- function(groups, fit) {
  groups <- selected(groups, fit[["call"]]$selection)
  if (length(groups) != nrow(fit$x) || anyNA(groups)) {
    abort("input", sprintf("groups must hold one label for each of the %d rows.", nrow(fit$x)))
  }
  factor(groups)
}

draw_scores <- function(x, groups = NULL, choices = 1:2, level = 0.95, reach = NULL, ...) {
  titles <- axis_titles(x, choices)
  points <- scores_of(x)[, choices]
  style <- list(col = "grey50", pch = 20)
  outlines <- list()
  if (!is.null(groups)) {
    groups <- as_groups(groups, fit_of(x))
    key <- list(
      col = grDevices::hcl.colors(nlevels(groups), "Dark 3"),
      pch = rep_len(c(16, 17, 15, 18, 1), nlevels(groups))
    )
    style <- lapply(key, `[`, groups)
    outlines <- lapply(split(as.data.frame(points), groups), ellipse, level)
  }
  extent <- apply(do.call(rbind, c(list(points, reach), outlines)), 2, range, na.rm = TRUE)
  if (!is.null(groups)) extent[, 1] <- beside_legend(extent[, 1], wrapped(levels(groups)))
  frame <- list(points, xlim = extent[, 1], ylim = extent[, 2], xlab = titles[1], ylab = titles[2])
  draw(plot, c(frame, style), ...)
  for (index in seq_along(outlines)) graphics::lines(outlines[[index]], col = key$col[index])
  if (!is.null(groups)) draw_legend(wrapped(levels(groups)), col = key$col, pch = key$pch)
}

ellipse <- function(points, level) {
  points <- as.matrix(stats::na.omit(points))
  if (is.null(level) || nrow(points) < 3) {
    return(matrix(0, 0, 2))
  }
  as.matrix(python_table("ellipse_table", points = points, level = level))
}

# The longest loadings, stretched until the first nears the edge of the scores.
biplot_arrows <- function(x, choices, top) {
  tips <- loadings_of(x)[, choices]
  rownames(tips) <- labels_of(tips)
  largest <- function(x) apply(abs(x), 2, max, na.rm = TRUE)
  longest(0.85 * tips / max(largest(tips) / largest(scores_of(x)[, choices])), top)
}

longest <- function(tips, top) tips[utils::head(order(-rowSums(tips^2)), top), , drop = FALSE]

#' @rdname plots
#' @importFrom stats biplot screeplot
#' @export
biplot.attenpca <- function(x, choices = 1:2, groups = NULL, top = 8, ...) {
  if (is_rotation(x) || !is.null(groups)) {
    axis_titles(x, choices)
    tips <- biplot_arrows(x, choices, top)
    draw_scores(x, groups, choices, level = NULL, reach = 1.2 * tips, ...)
  } else {
    tips <- draw_as_prcomp(x, choices, top, ...)
  }
  long <- sqrt(rowSums(sweep(tips, 2, graphics::xyinch(), "/")^2)) > 0.01
  graphics::arrows(0, 0, tips[long, 1], tips[long, 2], length = 0.07)
  label_points(tips, rownames(tips), "black")
  invisible(x)
}

# Draws the rows, and returns the arrows' tips in the coordinates that stats::biplot leaves set.
draw_as_prcomp <- function(x, choices, top, scale = 1, ylabs = labels_of(x$rotation), ...) {
  titles <- axis_titles(x, choices)
  scores <- x$x[!is.na(x$x[, 1]), , drop = FALSE]
  plain <- structure(list(sdev = x$sdev, rotation = x$rotation, x = scores), class = "prcomp")
  defaults <- list(plain,
    choices = choices, scale = scale, xlab = titles[1], ylab = titles[2], var.axes = FALSE,
    xlabs = if (nrow(scores) > 30) rep("o", nrow(scores)) else labels_of(scores),
    ylabs = character(nrow(x$rotation)), col = c("grey50", "black"), cex = 0.7
  )
  draw(biplot, defaults, ...)
  root <- sqrt(nrow(scores))
  stretch <- (x$sdev[choices] * root)^scale / if (isTRUE(list(...)$pc.biplot)) root else 1
  longest(with_dimnames(sweep(x$rotation[, choices], 2, stretch, "*"), ylabs, NULL), top)
}

#' @export
biplot.attenpca_rotation <- biplot.attenpca

#' @rdname plots
#' @export
plot.attenpca_outliers <- function(x, top = 6, ...) {
  points <- cbind(x$score_distance, x$orthogonal_distance)
  cutoffs <- c(x$score_cutoff, x$orthogonal_cutoff)
  ends <- 1.1 * apply(rbind(points, cutoffs), 2, max, na.rm = TRUE)
  defaults <- list(points,
    xlim = c(0, ends[1]), ylim = c(0, ends[2]), pch = 20, col = ifelse(x$flagged, 2, "grey50"),
    xlab = "score distance", ylab = "orthogonal distance"
  )
  draw(plot, defaults, ...)
  graphics::abline(v = cutoffs[1], h = cutoffs[2], lty = 3)
  reach <- pmax(points[, 1] / cutoffs[1], points[, 2] / cutoffs[2])
  named <- utils::head(order(-reach), min(top, sum(x$flagged)))
  if (length(named)) label_points(points[named, , drop = FALSE], labels_of(points)[named], 2)
  invisible(x)
}
