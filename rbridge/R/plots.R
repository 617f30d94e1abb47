#' Plots of fits and results
#'
#' `plot()` of a fit or a rotation draws its scree plot, scores, biplot, search or loadings. Of a
#' bootstrap it draws the loadings or the scree plot with intervals. Loadings are named points, a
#' curve with a band for columns in sequence, or images for a grid. It also draws the results of
#' [outliers_pca()], [choose_rank()] and [theoretical_risk()], and a forest plot of comparisons.
#'
#' @param x A fit or another result.
#' @param type `"scree"`, `"scores"`, `"biplot"`, `"path"` or `"loadings"`; for a scree plot also
#'   `"barplot"` or `"lines"`.
#' @param component,choices The component, or the two components, to draw.
#' @param layout The columns' shape; by default, the fit's.
#' @param coordinates Where the columns lie. For a curve, a number for each, by default their names
#'   if those are numbers, such as wavelengths. For a map, a list of the x and y of the layout's two
#'   axes, as for [graphics::image()]; without them the first row is at the top, as in a matrix.
#' @param top How many of the largest loadings, or of the farthest rows, to name. Intervals of
#'   loadings that are picked so are simultaneous.
#' @param groups A label for each row, which colours the scores. In a plot of `"scores"` each group
#'   gets an ellipse that holds `level` of a Gaussian, unless that is `NULL`.
#' @param simulated The result of [simulate_risk()], to draw over the theory.
#' @param npcs The number of components in a scree plot. Those past the fitted rank are grey.
#' @param main A title.
#' @param level The confidence level.
#' @param ... The options above, and graphical parameters; for a comparison, further comparisons.
#'   Without groups or rotation, `biplot()` has the geometry and options of [biplot.prcomp()].
#' @return `x`, invisibly.
#' @examples
#' fit <- fit_projector(iris[1:4], 2)
#' plot(fit)
#' plot(fit, "path")
#' plot(fit, "scores", groups = iris$Species)
#' biplot(fit)
#' plot(bootstrap_pca(fit, iris, n_resamples = 99), top = 3)
#' @name plots
NULL

plot_type <- function(type, types) {
  found <- types[startsWith(types, type[1])][1]
  if (is.na(found)) abort("input", sprintf("type must be one of %s.", toString(shQuote(types))))
  found
}

#' @rdname plots
#' @export
plot.attenpca <- function(x, type = "scree", component = 1, layout = NULL, ...) {
  # prcomp's own types come first, so that "b" and "l" mean what they do there.
  type <- plot_type(type, c("barplot", "lines", "scree", "scores", "biplot", "path", "loadings"))
  if (type != "loadings" && !(missing(component) && missing(layout))) {
    abort("input", 'component and layout go with type = "loadings".')
  }
  switch(type,
    scree = screeplot(x, ...),
    scores = draw_scores(x, ...),
    biplot = biplot(x, ...),
    path = draw_path(path_table(fit_of(x)), ...),
    loadings = draw_loadings(x, component, layout, ...),
    screeplot(x, type = type, ...)
  )
  invisible(x)
}

#' @export
plot.attenpca_rotation <- plot.attenpca

#' @rdname plots
#' @export
plot.attenpca_bootstrap <- function(x, type = "loadings", ...) {
  scree <- plot_type(type, c("loadings", "scree")) == "scree"
  if (scree) screeplot(x, ...) else draw_loadings(x, ...)
  invisible(x)
}

#' @rdname plots
#' @export
plot.attenpca_interval <- function(x, component = 1, layout = NULL, top = NULL, coordinates = NULL,
                                   ...) {
  draw_loadings(x, component, layout, top = top, coordinates = coordinates, ...)
  invisible(x)
}
