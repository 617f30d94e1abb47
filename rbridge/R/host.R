# What attenpca.rbridge asks of R when Python is the host.

run_code <- function(text) {
  old <- options(warn = max(1, getOption("warn")))
  on.exit(options(old))
  tryCatch(
    for_python(source(exprs = parse(text = text, encoding = "UTF-8"), print.eval = TRUE)$value),
    interrupt = function(condition) wire("interrupt")
  )
}

# Any R value in wire form. One with no counterpart is boxed, to be handed over as it is.
for_python <- function(value, vector = FALSE) {
  if (inherits(value, c("attenpca", record_classes))) {
    return(to_wire(value, row_names = TRUE))
  }
  if (is.data.frame(value)) {
    return(wire("frame", columns = list_for_python(as.list(value), vector = TRUE)))
  }
  if (inherits(value, "Matrix")) {
    return(if (inherits(value, "sparseMatrix")) as_data(value) else as.matrix(value))
  }
  if (is.list(value) && !is.object(value)) {
    return(list_for_python(value))
  }
  if (is.atomic(value) && !is.null(value)) {
    return(vector_for_python(value, vector))
  }
  if (!is.null(value)) wire("other", box = list2env(list(value = value)))
}

# A dictionary would keep only one of the elements that share a name, or have none.
list_for_python <- function(value, vector = FALSE) {
  items <- lapply(value, for_python, vector = vector)
  if (is.null(names(value)) || (all(nzchar(names(value))) && !anyDuplicated(names(value)))) {
    return(items)
  }
  wire("pairs", names = text_for_python(names(value)), values = unname(items))
}

text_for_python <- function(value) {
  absent <- as.array(is.na(as.vector(value)))
  c(wire_text(replace(as.character(value), absent, "")), list(absent = absent))
}

vector_for_python <- function(value, vector) {
  if (is.factor(value)) {
    return(wire("factor", values = text_for_python(value), levels = text_for_python(levels(value))))
  }
  if (inherits(value, c("Date", "POSIXct"))) {
    zone <- c(Filter(nzchar, attr(value, "tzone")), "UTC")[1]
    numbers <- as.array(as.double(value))
    return(wire(if (inherits(value, "Date")) "date" else "time", values = numbers, zone = zone))
  }
  if (is_numeric_column(value)) {
    value <- vector_to_wire(value)
    return(if (vector) as.array(value) else value)
  }
  if (length(value) == 1 && !vector && !is.na(value)) {
    return(as_utf8(as.character(value)))
  }
  text_for_python(value)
}
