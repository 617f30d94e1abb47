#' Tidiers, and a ggplot2 biplot
#'
#' These give what broom gives for [prcomp()], with shares of the data's whole variance. They are
#' registered when broom, generics or ggplot2 loads.
#'
#' @param x,object A fit; for `tidy()`, also an interval or a comparison.
#' @param matrix `"scores"` (`"u"`), `"loadings"` (`"v"`) or `"eigenvalues"` (`"d"`), or another of
#'   broom's names for them.
#' @param data,newdata Rows with the fit's columns, to put beside their own scores.
#' @param colour,shape A column of `data` that sets the points' colour or shape, or a fixed value.
#' @param choices The two components to draw.
#' @param ... For `autoplot()`, the further arguments of ggfortify's method for [prcomp()], which
#'   then draws the plot.
#' @return A tibble; for `autoplot()`, a ggplot.
#' @examplesIf requireNamespace("broom", quietly = TRUE)
#' fit <- fit_projector(USArrests, 2, scale = TRUE)
#' broom::tidy(fit, "eigenvalues")
#' broom::glance(fit)
#' broom::augment(fit, USArrests)
#' @name tidiers
NULL

#' @rdname tidiers
#' @exportS3Method generics::tidy
tidy.attenpca <- function(x, matrix = "u", ...) {
  refuse_extra(list(...))
  if (isTRUE(matrix %in% c("d", "pcs", "eigenvalues"))) {
    importance <- unname(summary(x)$importance)
    return(tibble::tibble(
      PC = as.double(seq_along(x$variances)), std.dev = importance[1, ], percent = importance[2, ],
      cumulative = importance[3, ]
    ))
  }
  if (isTRUE(matrix %in% c("v", "rotation", "variables", "loadings"))) {
    return(long_by_component(x$rotation, "column"))
  }
  if (!isTRUE(matrix %in% c("u", "x", "samples", "scores"))) {
    abort("input", 'matrix must be "scores", "loadings" or "eigenvalues".')
  }
  long_by_component(x$x, "row")
}

labels_of <- function(x) if (is.null(rownames(x))) seq_len(nrow(x)) else rownames(x)

long_by_component <- function(values, key) {
  columns <- list(
    rep(labels_of(values), each = ncol(values)),
    rep(as.double(seq_len(ncol(values))), nrow(values)),
    as.vector(t(values))
  )
  tibble::as_tibble(stats::setNames(columns, c(key, "PC", "value")))
}

#' @exportS3Method generics::tidy
tidy.attenpca_interval <- function(x, ...) {
  refuse_extra(list(...))
  tibble::as_tibble(interval_table(x))
}

#' @exportS3Method generics::tidy
tidy.attenpca_comparison <- function(x, ...) tibble::as_tibble(gain_table(x, ...))

#' @rdname tidiers
#' @exportS3Method generics::glance
glance.attenpca <- function(x, ...) {
  refuse_extra(list(...))
  tibble::tibble(
    method = x$method, rank = length(x$variances), alpha = x$alpha,
    window = c(x$window, NA_real_)[1], variance_share = sum(x$variance_shares),
    total_variance = x$total_variance, noise_variance = x$noise_variance,
    converged = x$converged, n_iter = x$n_iter, nobs = sum(!is.na(x$row_loss))
  )
}

#' @rdname tidiers
#' @exportS3Method generics::augment
augment.attenpca <- function(x, data = NULL, newdata = NULL, ...) {
  refuse_extra(list(...))
  rows <- if (is.null(newdata)) data else newdata
  scores <- scores_beside(x, rows)
  colnames(scores) <- paste0(".fitted", colnames(scores))
  labels <- as.character(labels_of(if (is.null(rows)) scores else rows))
  tibble::as_tibble(c(list(.rownames = labels), as.data.frame(rows), as.data.frame(scores)))
}

# Each row gets its own scores, whatever order the rows come in.
scores_beside <- function(fit, rows) {
  fitted <- c(fit[["call"]]$variables, rownames(fit$rotation))
  if (is.null(rows)) {
    return(fit$x)
  }
  if (is.null(fitted) && is.data.frame(rows)) rows <- Filter(is_numeric_column, rows)
  predict(fit, rows)
}

#' @rdname tidiers
#' @exportS3Method ggplot2::autoplot
autoplot.attenpca <- function(object, choices = 1:2, data = NULL, colour = NULL, shape = NULL,
                              ...) {
  titles <- axis_titles(object, choices)
  object$x <- scores_beside(object, data)
  styles <- Filter(Negate(is.null), list(colour = colour, shape = shape))
  if (...length()) {
    if (!requireNamespace("ggfortify", quietly = TRUE)) refuse_extra(list(...))
    plain <- unclass(object)[c("sdev", "rotation", "center", "scale", "x")]
    class(plain) <- "prcomp"
    defaults <- c(list(plain, data = data, x = choices[1], y = choices[2]), styles)
    return(draw(ggplot2::autoplot, defaults, ...))
  }
  is_column <- vapply(styles, function(style) isTRUE(style %in% colnames(data)), NA)
  points <- data.frame(x = object$x[, choices[1]], y = object$x[, choices[2]])
  points[names(styles)[is_column]] <- as.data.frame(data)[unlist(styles[is_column])]
  points <- points[!is.na(points$x), ]
  tips <- biplot_arrows(object, choices, 8)
  arrows <- data.frame(x = tips[, 1], y = tips[, 2], label = rownames(tips))
  mapped <- function(...) do.call(ggplot2::aes, lapply(list(...), as.name))
  by_column <- do.call(mapped, as.list(stats::setNames(nm = names(styles)[is_column])))
  fixed <- c(styles[!is_column], if (is.null(colour)) list(colour = "grey40"))
  ggplot2::ggplot(points, mapped(x = "x", y = "y")) +
    do.call(ggplot2::geom_point, c(list(by_column), fixed)) +
    ggplot2::geom_segment(mapped(xend = "x", yend = "y"), arrows,
      x = 0, y = 0, colour = "firebrick", arrow = ggplot2::arrow(length = ggplot2::unit(2, "mm"))
    ) +
    ggplot2::geom_text(mapped(label = "label"), arrows, colour = "firebrick", vjust = "outward") +
    do.call(ggplot2::labs, c(list(x = titles[1], y = titles[2]), styles[is_column]))
}
