# What the plots share: defaults, margins, legends, and labels that stay readable.

# Calls a plotting function with defaults that the user's parameters override.
draw <- function(.draw, .defaults, ...) {
  overridden <- methods::allNames(.defaults) %in% setdiff(...names(), "")
  do.call(.draw, c(.defaults[!overridden], list(...)))
}

wrapped <- function(names) {
  vapply(strwrap(gsub("(\\S{28})(?=\\S)", "\\1 ", names, perl = TRUE), 30, simplify = FALSE),
    paste, "",
    collapse = "\n"
  )
}

# Sets the left margin to hold these labels, and returns the old one.
widen_margin <- function(labels, cex = 1) {
  width <- max(graphics::strwidth(labels, "inches", cex)) + 0.4
  graphics::par(mai = replace(graphics::par("mai"), 2, min(width, 0.6 * graphics::par("fin")[1])))
}

# A range that leaves room on its right for a legend of these labels.
beside_legend <- function(limits, labels) {
  share <- (max(graphics::strwidth(labels, "inches", 0.8)) + 0.5) / graphics::par("pin")[1]
  limits + c(0, diff(limits) * (1 / (1 - min(share, 0.6)) - 1))
}

draw_legend <- function(labels, ...) {
  graphics::legend("topright", labels, bty = "n", cex = 0.8, ...)
}

# Each label moves up or down, in turn, to the nearest place where it covers no earlier one.
label_points <- function(points, names, col) {
  labels <- wrapped(names)
  frame <- graphics::par("usr")
  half <- cbind(graphics::strwidth(labels, cex = 0.75), graphics::strheight(labels, cex = 0.75)) / 2
  half <- half + rep(graphics::xyinch(0.03), each = length(labels))
  places <- cbind(pmin(pmax(points[, 1], frame[1] + half[, 1]), frame[2] - half[, 1]), 0)
  for (i in seq_along(labels)) {
    outward <- if (points[i, 2] >= mean(frame[3:4])) 1 else -1
    shifts <- outer(c(outward, -outward), half[i, 2] + graphics::yinch(seq(0.04, 4, 0.03)))
    tried <- points[i, 2] + shifts
    free <- tried - half[i, 2] >= frame[3] & tried + half[i, 2] <= frame[4]
    for (j in seq_len(i - 1)) {
      beside <- abs(places[j, 1] - places[i, 1]) >= half[i, 1] + half[j, 1]
      free <- free & (beside | abs(tried - places[j, 2]) >= half[i, 2] + half[j, 2])
    }
    places[i, 2] <- tried[which.max(free)]
  }
  edge <- places[, 2] - sign(places[, 2] - points[, 2]) * half[, 2]
  graphics::segments(points[, 1], points[, 2], places[, 1], edge, col = col, lwd = 0.4)
  corners <- cbind(places - half, places + half)
  graphics::rect(corners[, 1], corners[, 2], corners[, 3], corners[, 4], col = "white", border = NA)
  graphics::text(places, labels, cex = 0.75, col = col)
}
