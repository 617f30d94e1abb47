# Users' data in wire form. Python checks its values; here only its types are checked.

is_numeric_column <- function(x) {
  is.numeric(x) || is.logical(x) || inherits(x, "integer64")
}

as_double <- function(x) {
  if (inherits(x, "integer64")) {
    # After readRDS its methods may not be loaded, and its bits would be read as doubles.
    loadNamespace("bit64")
  }
  numbers <- as.double(x)
  # A class may declare some of its values missing, as haven's do.
  if (is.object(x)) numbers[as.vector(is.na(x))] <- NA
  dim(numbers) <- dim(x)
  if (length(dim(x)) == 2) dimnames(numbers) <- dimnames(x)
  numbers
}

# `wanted` names the columns that will be used, so that others need not be numeric.
as_data <- function(x, name = "x", wanted = NULL) {
  if (inherits(x, "sparseMatrix")) {
    return(sparse_data(x))
  }
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (is.data.frame(x)) {
    return(frame_data(x, name, wanted))
  }
  if (!is_numeric_column(x)) {
    held <- if (is.matrix(x)) paste(typeof(x), "matrix") else class(x)[1]
    abort("input", sprintf("%s must be a numeric matrix or a data frame; got a %s.", name, held))
  }
  columns <- if (length(dim(x)) < 2) names(x) else colnames(x)
  # A double matrix crosses as it is, without a copy.
  if (!is.double(x) || is.object(x)) x <- as_double(x)
  wire("data", values = if (is.null(dim(x))) as.array(x) else x, columns = wire_text(columns))
}

frame_data <- function(x, name, wanted) {
  columns <- as.list(x)
  numeric <- vapply(columns, is_numeric_column, NA)
  for (bad in which(!numeric & (is.null(wanted) | names(columns) %in% wanted))) {
    abort("input", sprintf(
      "Column '%s' of %s is not numeric: it is of class %s. %s, as in %s[, -%d], %s",
      names(columns)[bad], name, class(columns[[bad]])[1], "Leave it out", name, bad,
      "or code it as numbers."
    ))
  }
  columns <- columns[numeric]
  labels <- as.list(names(columns))
  for (nested in which(lengths(lapply(columns, dim)) == 2)) {
    labels[[nested]] <- nested_names(labels[[nested]], columns[[nested]])
  }
  labels <- unlist(labels)
  values <- as.double(unlist(lapply(columns, as_double), use.names = FALSE))
  dim(values) <- c(nrow(x), length(labels))
  wire("data", values = values, columns = wire_text(labels))
}

# As as.matrix() names the parts of a column that is itself a matrix.
nested_names <- function(name, column) {
  parts <- if (is.null(colnames(column))) seq_len(ncol(column)) else colnames(column)
  if (length(parts) == 1) name else paste(name, parts, sep = ".")
}

# Triplets, because softImpute's Incomplete and a dgCMatrix would otherwise arrive alike.
sparse_data <- function(x) {
  cells <- Matrix::mat2triplet(methods::as(x, "generalMatrix"))
  values <- if (is.null(cells$x)) rep(1, length(cells$i)) else as.double(cells$x)
  wire("data",
    values = as.array(values), i = as.array(cells$i), j = as.array(cells$j),
    shape = as.array(dim(x)), columns = wire_text(colnames(x)),
    absent = if (inherits(x, "Incomplete")) "missing" else attr(x, "absent")
  )
}

# Rows to use with a fit: through its formula, if it has one.
as_new_rows <- function(fit, x, name = "x") {
  check_fit(fit)
  if (!is.null(fit[["terms"]]) && (is.data.frame(x) || is.matrix(x))) {
    x <- as_plain_frame(x)
    absent <- setdiff(fit[["call"]]$variables, names(x))
    if (length(absent)) abort("input", sprintf("%s lacks the fitted column '%s'.", name, absent[1]))
    x <- formula_columns(stats::model.frame(fit$terms, x, na.action = stats::na.pass))
  }
  as_data(x, name, rownames(fit$rotation))
}

# The fit's column names, in the order of the data sent, which is that of Python's results.
callers_columns <- function(fit, sent) {
  fitted <- rownames(fit$rotation)
  places <- match(as_utf8(as.character(fitted)), sent$columns$values)
  if (anyNA(places) || anyDuplicated(places)) fitted else fitted[order(places)]
}

# Options that hold a number for each row or column are read as data is, names included.
as_numeric_options <- function(options) {
  for (name in intersect(c("center", "scale", "weights"), names(options))) {
    value <- options[[name]]
    if (is.numeric(value) || inherits(value, "integer64") || length(value) > 1) {
      options[[name]] <- as_data(if (name == "weights") unname(value) else value, name)
    }
  }
  options
}

# Numbers stay numbers, and anything else becomes labels, with "" for a missing one.
as_auxiliary <- function(auxiliary) {
  if (is.null(auxiliary)) {
    return(NULL)
  }
  columns <- as.list(as.data.frame(auxiliary))
  names(columns) <- make.unique(as_utf8(names(columns)))
  lapply(columns, function(column) {
    if (is_numeric_column(column) || inherits(column, c("Date", "POSIXt", "difftime"))) {
      return(as.array(replace(as_double(column), is.na(column), NA)))
    }
    wire_text(replace(as.character(column), is.na(column), ""))
  })
}

# Labels cross as codes, so that factors, dates and NA are all read as R reads them.
as_labels <- function(labels) {
  if (length(labels) < 2) {
    return(labels)
  }
  # Printing a double would round it, and printing is all that tells some other classes apart.
  keys <- if (is.double(labels) && !inherits(labels, "integer64")) {
    as.vector(unclass(labels))
  } else {
    as.character(labels)
  }
  replace(as.double(match(keys, unique(keys))), is.na(labels), NA)
}

#' Data from a long table
#'
#' @param frame A data frame with a line for each observed cell.
#' @param row,column,value Names of its columns.
#' @param dense If `TRUE`, return a matrix with `NA`, which [fit_projector()] also takes.
#' @return A sparse matrix whose stored entries are the observed cells. Numbers, dates and factors
#'   are sorted, and text stays in order of first appearance. A cell given twice is an error.
#' @examples
#' long <- data.frame(row = c("a", "a", "b"), column = c("x", "y", "x"), value = c(1, 0, 3))
#' from_long(long, dense = TRUE)
#' @export
from_long <- function(frame, row = "row", column = "column", value = "value", dense = FALSE) {
  for (name in setdiff(c(row, column, value), names(frame))) {
    abort("input", sprintf("frame has no column '%s'.", name))
  }
  values <- as.vector(frame_data(as.data.frame(frame)[value], "frame", NULL)$values)
  keys <- list(frame[[row]], frame[[column]])
  if (anyNA(keys, recursive = TRUE)) abort("input", "frame has missing labels. Drop those lines.")
  labels <- lapply(keys, function(key) if (is.character(key)) unique(key) else sort(unique(key)))
  cells <- do.call(cbind, Map(match, keys, labels))
  labels <- lapply(labels, as.character)
  twice <- anyDuplicated(cells[, 1] + (cells[, 2] - 1) * length(labels[[1]]))
  if (twice) {
    abort("input", sprintf(
      "frame gives the cell at row '%s', column '%s' more than once. %s",
      labels[[1]][cells[twice, 1]], labels[[2]][cells[twice, 2]], "Keep one value, or average them."
    ))
  }
  if (dense) {
    return(replace(array(NA_real_, lengths(labels), labels), cells, values))
  }
  seen <- !is.na(values)
  result <- Matrix::sparseMatrix(
    cells[seen, 1], cells[seen, 2],
    x = values[seen], dims = lengths(labels), dimnames = labels
  )
  attr(result, "absent") <- "missing"
  result
}
