#' A recipes step that replaces columns by their scores
#'
#' Unlike `recipes::step_pca()`, it accepts `NA`, both when it is trained and in new rows. A row
#' with nothing observed gets zero scores, its conditional mean.
#'
#' @param recipe A recipe.
#' @param ... Selectors of numeric columns.
#' @param num_comp The number of components.
#' @param estimator An attenpca estimator, such as [fit_projector()] or [bayes_pca()].
#' @param options A list of further arguments for it.
#' @param prefix The start of the new columns' names.
#' @param keep_original_cols Keep the selected columns too.
#' @param role,skip,id As for any step.
#' @return The recipe with the step added. `tidy()` of the trained step gives the loadings.
#' @examplesIf requireNamespace("recipes", quietly = TRUE)
#' recipes::recipe(~., data = airquality[, 1:4]) |>
#'   step_attenpca(recipes::all_predictors(), options = list(scale = TRUE)) |>
#'   recipes::prep() |>
#'   recipes::bake(airquality[4:6, ])
#' @export
step_attenpca <- function(recipe, ..., num_comp = 2, estimator = fit_projector, options = list(),
                          prefix = "PC", keep_original_cols = FALSE, role = "predictor",
                          skip = FALSE, id = recipes::rand_id("attenpca")) {
  recipes::add_step(recipe, recipes::step(
    subclass = "attenpca", terms = rlang::enquos(...), num_comp = num_comp,
    estimator = match.fun(estimator), options = options, prefix = prefix,
    keep_original_cols = keep_original_cols, role = role, trained = FALSE, columns = NULL,
    res = NULL, skip = skip, id = id
  ))
}

#' @exportS3Method recipes::prep
prep.step_attenpca <- function(x, training, info = NULL, ...) {
  x$columns <- unname(recipes::recipes_eval_select(x$terms, training, info))
  if (length(x$columns) && x$num_comp > 0) {
    # Called by name, so that the fit's call does not hold the training data.
    scope <- list2env(list(estimator = x$estimator, rows = training[x$columns]))
    x$res <- do.call("estimator", c(list(quote(rows), x$num_comp), x$options), envir = scope)
  }
  x$trained <- TRUE
  x
}

#' @exportS3Method recipes::bake
bake.step_attenpca <- function(object, new_data, ...) {
  if (is.null(object[["res"]])) {
    return(new_data)
  }
  recipes::check_new_data(object$columns, object, new_data)
  scores <- predict(object$res, new_data[object$columns])
  scores[is.na(scores)] <- 0
  dimnames(scores) <- list(NULL, recipes::names0(ncol(scores), object$prefix))
  kept <- object$keep_original_cols | !names(new_data) %in% object$columns
  scores <- recipes::check_name(tibble::as_tibble(scores), new_data[kept], object, colnames(scores))
  tibble::as_tibble(c(new_data[kept], scores))
}

#' @export
print.step_attenpca <- function(x, width = max(20, getOption("width") - 29), ...) {
  recipes::print_step(x$columns, x$terms, x$trained, "attenpca extraction with ", width)
  invisible(x)
}

#' @exportS3Method generics::tidy
tidy.step_attenpca <- function(x, ...) {
  if (is.null(x[["res"]])) {
    terms <- recipes::sel2char(x$terms)
    return(tibble::tibble(terms = terms, value = NA_real_, component = NA_character_, id = x$id))
  }
  loadings <- x$res$rotation
  tibble::tibble(
    terms = rep(rownames(loadings), ncol(loadings)), value = as.vector(loadings),
    component = rep(colnames(loadings), each = nrow(loadings)), id = x$id
  )
}

#' @exportS3Method generics::required_pkgs
required_pkgs.step_attenpca <- function(x, ...) "attenpca"
