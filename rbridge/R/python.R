# Reaching the Python entry point. When Python is the host it injects the entry point as an option,
# and reticulate is never loaded.

state <- new.env(parent = emptyenv())
environment_name <- "r-attenpca"
minimum_python <- "3.11"
requirements <- c(numpy = "2.0", scipy = "1.13", threadpoolctl = "3.5", tqdm = "4.66")

#' Set up Python, once
#'
#' Makes a virtual environment, `r-attenpca`, with the few Python packages that attenpca needs.
#' Later sessions use it unless `RETICULATE_PYTHON` names another Python.
#'
#' @param python Path of a Python, 3.11 or later, to build the environment from. By default, one
#'   is looked for.
#' @return The environment's Python, invisibly.
#' @examples
#' \dontrun{
#' install_attenpca()
#' }
#' @export
install_attenpca <- function(python = NULL) {
  if (is.null(python)) python <- reticulate::virtualenv_starter(paste0(">=", minimum_python))
  if (is.null(python)) {
    abort("setup", paste0(
      "No Python ", minimum_python, " or later was found. Install one, for example with ",
      "reticulate::install_python(), and run install_attenpca() again."
    ))
  }
  packages <- paste0(names(requirements), ">=", requirements)
  reticulate::virtualenv_create(environment_name, python, packages = packages, force = TRUE)
  if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) {
    message("RETICULATE_PYTHON is set. Unset it and restart R to use the new environment.")
  }
  invisible(reticulate::virtualenv_python(environment_name))
}

entry_point <- function() {
  injected <- getOption("attenpca.entry")
  if (!is.null(injected)) {
    return(injected)
  }
  if (is.null(state$entry)) state$entry <- start_python()
  state$entry
}

start_python <- function() {
  core <- system.file("python", package = "attenpca")
  if (!file.exists(file.path(core, "attenpca", "entry.py"))) {
    abort("setup", "This copy of attenpca lacks its Python core. Install it again.")
  }
  choose_python()
  check_python()
  reticulate::import_from_path("attenpca.entry", core)$call
}

choose_python <- function() {
  if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) {
    return(invisible())
  }
  if (!reticulate::py_available() && reticulate::virtualenv_exists(environment_name)) {
    reticulate::use_virtualenv(environment_name, required = FALSE)
  } else {
    # Bare names: once Python runs, reticulate drops a whole request that has version bounds.
    reticulate::py_require(names(requirements))
  }
}

check_python <- function() {
  config <- tryCatch(reticulate::py_config(), error = function(problem) {
    abort("setup", paste0("Python did not start: ", conditionMessage(problem), "\n", own_python()))
  })
  too_old <- function(found, least) {
    is.null(found) || numeric_version(sub("^([0-9]+[.][0-9]+).*", "\\1", found)) < least
  }
  if (too_old(format(config$version), minimum_python)) {
    problem <- sprintf("attenpca needs Python %s, but %s is older.", minimum_python, config$python)
    abort("setup", paste0(problem, "\n", own_python()))
  }
  # tqdm only draws progress bars, on a terminal, and is slow to import.
  for (name in setdiff(names(requirements), if (!interactive() && !isatty(stderr())) "tqdm")) {
    found <- tryCatch(reticulate::import(name)[["__version__"]], error = function(problem) NULL)
    if (too_old(found, requirements[[name]])) {
      abort("setup", sprintf(
        "attenpca needs %s %s or later, which %s lacks. In a shell, run\n  %s\n%s",
        name, requirements[[name]], config$python, pip_command(config$python),
        paste("and restart R. Or:", own_python())
      ))
    }
  }
}

pip_command <- function(python) {
  packages <- shQuote(paste0(names(requirements), ">=", requirements))
  paste(shQuote(python), "-m pip install", paste(packages, collapse = " "))
}

# An active or local virtualenv, or a Python that is already running, comes before ours.
own_python <- function() {
  paste(
    "Run attenpca::install_attenpca() for a Python of its own, and restart R with",
    "RETICULATE_PYTHON set to the path that it returns."
  )
}

# Runs a Python function on arguments that are already in wire form, or are plain options.
call_python <- function(.name, ...) {
  arguments <- to_wire(list(...))
  reply <- entry_point()(unname(getNamespaceVersion("attenpca")), .name, arguments)
  # rpy2 hands back NULL when Python was interrupted.
  if (is.null(reply)) abort("python", "The call to Python was interrupted.")
  for (each in reply$warnings) {
    classes <- c(paste0("attenpca_", each$kind, "_warning"), "attenpca_warning")
    warning(warningCondition(each$message, class = classes, call = users_call()))
  }
  if (!is.null(reply$error)) {
    abort(reply$error$kind, reply$error$message, largest_rank = reply$error$largest)
  }
  from_wire(reply$value)
}

abort <- function(kind, message, ...) {
  classes <- c(paste0("attenpca_", kind, "_error"), "attenpca_error")
  stop(errorCondition(message, ..., class = classes, call = users_call()))
}

# The outermost call into this package, which is the one that the user wrote.
users_call <- function() {
  for (frame in seq_len(sys.nframe())) {
    ours <- identical(environment(sys.function(frame)), environment(users_call))
    if (ours && !identical(sys.function(frame), run_code)) {
      return(sys.call(frame))
    }
  }
}

seed_or_draw <- function(seed) {
  if (is.null(seed)) sample.int(.Machine$integer.max, 1) else seed
}
