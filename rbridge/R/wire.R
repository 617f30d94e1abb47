# Values as the plain lists and arrays that cross to Python, and back. See attenpca/wire.py.

record_classes <- c(
  Bootstrap = "attenpca_bootstrap", CellModel = "attenpca_cell_model",
  Comparison = "attenpca_comparison", FullModel = "attenpca_full_model",
  Gain = "attenpca_gain", History = "attenpca_history",
  Interval = "attenpca_interval", RankChoice = "attenpca_rank_choice",
  Outliers = "attenpca_outliers", Replicates = "attenpca_replicates", Risk = "attenpca_risk",
  RotatedReplicates = "attenpca_rotated_replicates", Rotation = "attenpca_rotation",
  SearchPath = "attenpca_path",
  SimulatedRisk = "attenpca_simulated_risk", Spiked = "attenpca_spiked"
)

# Marks a value that is already in wire form.
wire <- function(type, ...) list(.type = type, ...)

# In the C locale enc2utf8 would spell out the bytes of unmarked text, which is nearly always UTF-8.
as_utf8 <- function(text) {
  if (!any(unlist(l10n_info()[c("MBCS", "Latin-1")])) && length(text)) {
    unmarked <- Encoding(text) == "unknown" & validUTF8(text)
    text[unmarked] <- iconv(text[unmarked], "UTF-8", "UTF-8")
  }
  enc2utf8(text)
}

wire_text <- function(values) {
  if (!is.null(values)) wire("text", values = as_utf8(as.character(values)))
}

# Row names stay in R unless asked for: they can be many, and Python's numerics do not use them.
to_wire <- function(value, row_names = FALSE) {
  if (inherits(value, "attenpca")) {
    return(fit_to_wire(value, row_names))
  }
  if (!is.list(value)) {
    return(vector_to_wire(value))
  }
  if (!is.null(value[[".type"]])) {
    return(value)
  }
  type <- names(record_classes)[record_classes %in% class(value)]
  c(if (length(type)) wire(type), lapply(unclass(value), to_wire, row_names))
}

# Plain vectors would arrive as slow lists, and NA in an integer or a logical as a number.
vector_to_wire <- function(value) {
  if (is.null(value) || is.function(value)) {
    return(value)
  }
  if (is.factor(value) || is.character(value)) {
    return(if (length(value) == 1) as_utf8(as.character(value)) else wire_text(value))
  }
  if (!is.numeric(value) && !is.logical(value)) {
    abort("input", sprintf("An option cannot be of class %s.", class(value)[1]))
  }
  if (is.object(value) || (!is.double(value) && anyNA(value))) value <- as_double(value)
  if (!is.null(dim(value))) value else if (length(value) == 1) unname(value) else as.array(value)
}

from_wire <- function(value) {
  if (!is.list(value)) {
    return(if (length(dim(value)) == 1) as.vector(value) else value)
  }
  type <- value[[".type"]]
  if (identical(type, "text")) {
    return(replace(as.character(unlist(value$values)), as.logical(value$absent), NA))
  }
  value[[".type"]] <- NULL
  parts <- lapply(value, from_wire)
  if (is.null(type)) {
    return(parts)
  }
  switch(type,
    Fit = new_fit(parts),
    Interval = new_interval(parts),
    Rotation = new_rotation(parts),
    data = new_matrix(parts),
    frame = new_frame(stats::setNames(parts$columns, parts$names), parts$rows),
    factor = factor(parts$values, parts$levels, ordered = parts$ordered),
    date = .Date(nan_to_na(parts$values)),
    time = .POSIXct(nan_to_na(parts$values), parts$zone),
    logical = as.logical(parts$values),
    structure(parts, class = record_classes[[type]])
  )
}

# Python marks what is missing with NaN, and R with NA.
nan_to_na <- function(x) {
  if (is.double(x) && !is.object(x) && anyNA(x)) x[is.na(x)] <- NA
  x
}

new_frame <- function(columns, rows = NULL) {
  frame <- list2DF(lapply(columns, nan_to_na))
  if (!is.null(rows)) rownames(frame) <- make.unique(rows)
  frame
}

new_matrix <- function(parts) {
  names <- list(parts$rows, parts$columns)
  if (is.null(parts$shape)) {
    return(with_dimnames(nan_to_na(parts$values), names[[1]], names[[2]]))
  }
  x <- Matrix::sparseMatrix(parts$i, parts$j,
    x = parts$values, dims = parts$shape, dimnames = names
  )
  attr(x, "absent") <- parts$absent
  x
}

with_dimnames <- function(x, rows, columns) {
  if (!is.null(rows) || !is.null(columns)) dimnames(x) <- list(rows, columns)
  x
}
