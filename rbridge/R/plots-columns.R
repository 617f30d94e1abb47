# Plots of the components: their variances, and their loadings on the columns.

#' @rdname plots
#' @export
screeplot.attenpca <- function(x, npcs = NULL, type = c("barplot", "lines"), level = 0.95, ...) {
  table <- python_table("scree_table", result = x, count = npcs, level = level)
  shares <- 100 * table$share
  tops <- pmax(shares, 100 * table$upper, na.rm = TRUE)
  defaults <- list(shares,
    xlab = "component", ylab = "share of total variance (%)", ylim = c(0, 1.1 * max(tops)),
    col = ifelse(table$fitted, "steelblue", "grey75")
  )
  places <- table$component
  if (match.arg(type) == "barplot") {
    places <- draw(graphics::barplot, c(defaults, border = NA), ...)
  } else {
    draw(plot, c(defaults, type = "b", pch = 19, xaxt = "n"), ...)
  }
  ticks <- intersect(c(1, pretty(table$component, 10)), table$component)
  graphics::axis(1, places[ticks], ticks, tick = FALSE)
  graphics::segments(places, 100 * table$lower, places, 100 * table$upper)
  if (nrow(table) <= 12) {
    graphics::text(places, tops, sprintf("%.1f", shares), pos = 3, cex = 0.8, xpd = NA)
  }
  invisible(x)
}

#' @export
screeplot.attenpca_rotation <- screeplot.attenpca

#' @export
screeplot.attenpca_bootstrap <- screeplot.attenpca

draw_loadings <- function(x, component = 1, layout = NULL, top = NULL, coordinates = NULL,
                          level = 0.95, ...) {
  found <- call_python("loadings_to_draw",
    result = x, component = component, top = top, level = level
  )
  # The loadings alone, or between their lower and upper bounds.
  values <- found$values
  rownames(values) <- if (is.null(found$columns)) found$shown else found$columns[found$shown]
  if (!is.null(top)) {
    return(draw_named(values, found, ...))
  }
  if (is.null(layout)) layout <- found$layout
  if (!is.null(layout) && prod(layout) != nrow(values)) {
    abort("input", sprintf("layout must multiply to the number of columns, %d.", nrow(values)))
  }
  if (length(layout) > 1) {
    return(draw_images(values, layout, coordinates, found$title, ...))
  }
  if (is.null(coordinates)) coordinates <- found$positions
  curve <- !is.null(c(layout, coordinates))
  if (!curve && length(found$columns) %in% 1:30) {
    return(draw_named(values, found, ...))
  }
  draw_curve(values, coordinates, curve, found$title, ...)
}

middle <- function(values) values[, (ncol(values) + 1) / 2]

draw_named <- function(values, found, ...) {
  labels <- if (nrow(values) > 12) rownames(values) else wrapped(rownames(values))
  height <- length(labels) * max(graphics::strheight(labels, "inches") + 0.06)
  room <- (0.6 * graphics::par("fin")[1] - 0.4) / max(graphics::strwidth(labels, "inches"))
  cex <- min(0.9, room, graphics::par("pin")[2] / height)
  old <- widen_margin(labels, cex)
  on.exit(graphics::par(old))
  y <- rev(seq_along(labels))
  defaults <- list(middle(values), y,
    xlim = range(values, 0, na.rm = TRUE), ylim = range(y) + c(-0.5, 0.5), pch = 19, yaxt = "n",
    main = found$title, xlab = found$caption, ylab = ""
  )
  draw(plot, defaults, ...)
  graphics::abline(v = 0, col = "grey")
  graphics::segments(values[, 1], y, values[, ncol(values)], y)
  graphics::mtext(labels, 2, 0.5, at = y, las = 1, cex = cex * graphics::par("cex"))
}

draw_curve <- function(values, place, curve, title, ...) {
  named <- is.null(place) && nrow(values) <= 30
  if (is.null(place)) place <- seq_len(nrow(values))
  if (!is.numeric(place) || length(place) != nrow(values)) {
    abort("input", sprintf("coordinates must hold a number for each of %d columns.", nrow(values)))
  }
  values <- values[order(place), , drop = FALSE]
  place <- sort(place)
  defaults <- list(range(place), range(values, 0, na.rm = TRUE),
    type = "n", main = title, xlab = if (named) "" else "column", ylab = "loading",
    xaxt = if (named) "n" else "s"
  )
  draw(plot, defaults, ...)
  if (named) graphics::axis(1, place, rownames(values), cex.axis = 0.8)
  graphics::abline(h = 0, col = "grey")
  if (ncol(values) > 1 && curve) {
    band <- stats::na.omit(cbind(c(place, rev(place)), c(values[, 1], rev(values[, 3]))))
    graphics::polygon(band, col = "lightblue", border = NA)
  } else {
    graphics::segments(place, values[, 1], place, values[, ncol(values)], col = "grey50")
  }
  graphics::lines(place, middle(values), type = if (curve) "l" else "p", pch = 20)
}

draw_images <- function(values, layout, coordinates, title, ...) {
  sides <- c(layout[1], prod(layout[-1]))
  if (!is.null(coordinates) && !identical(as.numeric(lengths(coordinates)), as.numeric(sides))) {
    abort("input", sprintf("coordinates must list two axes, of lengths %s.", toString(sides)))
  }
  old <- graphics::par(mar = if (is.null(coordinates)) c(3, 1, 3, 1) else c(4, 3, 3, 1))
  if (ncol(values) > 1) old <- c(old, graphics::par(mfrow = c(1, 3)))
  on.exit(graphics::par(old))
  titles <- if (ncol(values) > 1) c("lower", title, "upper") else title
  limit <- max(abs(values), na.rm = TRUE)
  for (index in seq_along(titles)) {
    placed <- place_image(matrix(values[, index], sides[1]), coordinates)
    colors <- list(zlim = c(-limit, limit), col = grDevices::hcl.colors(51, "Blue-Red 3"))
    draw(graphics::image, c(placed, colors, main = titles[index], xlab = "", ylab = ""), ...)
    blank <- ifelse(is.na(placed$z), 1, NA)
    if (anyNA(placed$z)) graphics::image(placed$x, placed$y, blank, col = "grey60", add = TRUE)
    key <- sprintf("blue %.2g to red %.2g", -limit, limit)
    graphics::mtext(key, 1, if (is.null(coordinates)) 0 else 2.5, cex = 0.8)
  }
}

place_image <- function(z, coordinates) {
  if (is.null(coordinates)) {
    frame <- list(ylim = c(nrow(z) + 0.5, 0.5), asp = 1, axes = FALSE)
    return(c(list(x = seq_len(ncol(z)), y = seq_len(nrow(z)), z = t(z)), frame))
  }
  z <- z[order(coordinates[[1]]), order(coordinates[[2]]), drop = FALSE]
  list(x = sort(coordinates[[1]]), y = sort(coordinates[[2]]), z = z)
}
