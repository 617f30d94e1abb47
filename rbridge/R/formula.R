# Formulas: their columns, the rows that subset and na.action leave, and options with a value a row.

# The matrix to fit, with what later calls need to find the same rows and columns in the data.
read_formula <- function(formula, data, call, env) {
  data <- as_plain_frame(data)
  n <- nrow(stats::model.frame(formula, data, na.action = stats::na.pass))
  # Positions go in as weights, which model.frame subsets along with the rows.
  arguments <- list(formula, data, subset = call$subset, weights = seq_len(n), na.action = NULL)
  frame <- do.call(stats::model.frame, arguments, envir = env)
  frame <- frame[!is.na(frame[["(weights)"]]), , drop = FALSE]
  reduced <- if (is.null(call$na.action)) frame else match.fun(eval(call$na.action, env))(frame)
  omitted <- attr(reduced, "na.action")
  if (!inherits(omitted, "exclude")) frame <- reduced
  rows <- frame[["(weights)"]]
  frame[["(weights)"]] <- NULL
  list(
    x = blank_excluded(formula_columns(frame), omitted), terms = attr(frame, "terms"),
    variables = intersect(all.vars(attr(frame, "terms")), colnames(data)), na.action = omitted,
    selection = if (!identical(rows, seq_len(n))) list(rows = rows, n = n), data = data
  )
}

# Before a formula computes with them, columns of a numeric class become the numbers they stand for.
as_plain_frame <- function(data) {
  if (!is.matrix(data) && !is.data.frame(data)) {
    return(data)
  }
  data <- as.data.frame(data)
  is_classed <- function(x) is.object(x) && is.numeric(x) && !inherits(x, "integer64")
  classed <- vapply(data, is_classed, NA)
  data[classed] <- lapply(data[classed], as_double)
  data
}

# As na.exclude promises, such rows keep their places and get no scores.
blank_excluded <- function(x, omitted) {
  if (inherits(omitted, "exclude")) x[omitted, ] <- NA
  x
}

formula_columns <- function(frame) {
  terms <- attr(frame, "terms")
  if (attr(terms, "response")) abort("input", "The formula must have no response: write ~ a + b.")
  if (!length(attr(terms, "term.labels"))) abort("input", "The formula selects no column.")
  used <- rowSums(attr(terms, "factors")) > 0
  frame_data(frame[used], "data", NULL)
  frame[] <- Map(function(x, kept) if (kept) as_double(x) else numeric(NROW(x)), frame, used)
  attr(terms, "intercept") <- 0
  columns <- stats::model.matrix(terms, frame)
  with_dimnames(matrix(columns, nrow(columns)), rownames(frame), gsub("`", "", colnames(columns)))
}

# Data, or an option with a value for each of its rows, cut down to the rows that were fitted.
selected <- function(value, selection) {
  if (is.null(selection) || NROW(value) != selection$n) {
    return(value)
  }
  if (is.null(dim(value))) value[selection$rows] else value[selection$rows, , drop = FALSE]
}

# The data that a fit was made from, which may be given whole, in wire form.
as_fitted_rows <- function(fit, x) {
  check_fit(fit)
  sent <- as_new_rows(fit, selected(x, fit[["call"]]$selection))
  if (NROW(sent$values) == nrow(fit$x)) sent$values <- blank_excluded(sent$values, fit$na.action)
  sent
}

# An argument that may name a column of the data, as lm()'s weights may.
in_data <- function(name, call, data, env, frame) {
  expression <- call[[name]]
  if (is.list(data) && any(all.vars(expression) %in% names(data))) {
    return(eval(expression, data, env))
  }
  get(name, frame)
}

# As for prcomp, the data may follow the formula without its name.
positional_data <- function(call, rank, extra) {
  given <- c(list(rank), extra[!nzchar(methods::allNames(extra))])
  is_data <- vapply(given, function(item) !is.null(dim(item)), NA)
  if (!any(is_data)) {
    return(list(call = call, rank = rank, extra = extra))
  }
  if (is_data[1]) names(call)[names(call) == "rank"] <- "data"
  names(call)[setdiff(which(!nzchar(names(call))), 1)] <- if (is_data[1]) "rank" else "data"
  list(
    call = call, rank = unlist(given[!is_data]), extra = extra[nzchar(methods::allNames(extra))],
    data = given[[which(is_data)[1]]]
  )
}
