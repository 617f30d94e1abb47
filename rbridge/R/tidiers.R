#' Tidiers, and a ggplot2 biplot
#'
#' These give what broom gives for [prcomp()], with shares of the data's whole variance. They are
#' registered when broom, generics or ggplot2 loads.
#'
#' @param x,object A fit; for `tidy()`, also an interval or a comparison.
#' @param matrix `"scores"` (`"u"`), `"loadings"` (`"v"`) or `"eigenvalues"` (`"d"`), or another of
#'   broom's names for them.
#' @param data The fitted rows, to put beside their scores.
#' @param newdata Other rows to score.
#' @param choices The two components to draw.
#' @param ... Not used.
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
  if (isTRUE(matrix %in% c("d", "pcs", "eigenvalues"))) {
    importance <- unname(summary(x)$importance)
    return(tibble::tibble(
      PC = as.double(seq_along(x$sdev)), std.dev = importance[1, ], percent = importance[2, ],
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
tidy.attenpca_interval <- function(x, ...) tibble::as_tibble(interval_table(x))

#' @exportS3Method generics::tidy
tidy.attenpca_comparison <- function(x, ...) tibble::as_tibble(gain_table(x, ...))

#' @rdname tidiers
#' @exportS3Method generics::glance
glance.attenpca <- function(x, ...) {
  tibble::tibble(
    method = x$method, rank = length(x$sdev), alpha = x$alpha, window = c(x$window, NA_real_)[1],
    variance_share = sum(x$variance_shares), total_variance = x$total_variance,
    noise_variance = x$noise_variance, converged = x$converged, n_iter = x$n_iter,
    nobs = sum(!is.na(x$row_loss))
  )
}

#' @rdname tidiers
#' @exportS3Method generics::augment
augment.attenpca <- function(x, data = NULL, newdata = NULL, ...) {
  scores <- predict(x, newdata)
  rows <- if (is.null(newdata)) data else newdata
  if (!is.null(rows) && nrow(rows) != nrow(scores)) {
    abort("input", "data must be the fitted rows. Give other rows as newdata.")
  }
  colnames(scores) <- paste0(".fitted", colnames(scores))
  labels <- as.character(labels_of(if (is.null(rows)) scores else rows))
  tibble::as_tibble(c(list(.rownames = labels), as.data.frame(rows), as.data.frame(scores)))
}

#' @rdname tidiers
#' @exportS3Method ggplot2::autoplot
autoplot.attenpca <- function(object, choices = 1:2, ...) {
  titles <- axis_titles(object, choices)
  scores <- stats::na.omit(object$x[, choices])
  tips <- object$rotation[, choices]
  largest <- function(x) apply(abs(x), 2, max)
  tips <- 0.85 * tips / max(largest(tips) / largest(scores))
  longest <- utils::head(order(-rowSums(tips^2)), 30)
  arrows <- data.frame(x = tips[, 1], y = tips[, 2], label = labels_of(tips))[longest, ]
  mapped <- function(...) do.call(ggplot2::aes, lapply(list(...), as.name))
  ggplot2::ggplot(data.frame(x = scores[, 1], y = scores[, 2]), mapped(x = "x", y = "y")) +
    ggplot2::geom_point(colour = "grey40") +
    ggplot2::geom_segment(mapped(xend = "x", yend = "y"), arrows,
      x = 0, y = 0, colour = "firebrick", arrow = ggplot2::arrow(length = ggplot2::unit(2, "mm"))
    ) +
    ggplot2::geom_text(mapped(label = "label"), arrows, colour = "firebrick", vjust = "outward") +
    ggplot2::labs(x = titles[1], y = titles[2])
}
