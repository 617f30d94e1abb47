air <- airquality[, 1:4]

# prcomp's result with each component turned to agree with a fit's.
aligned_prcomp <- function(fit, ...) {
  full <- stats::prcomp(...)
  k <- seq_len(ncol(fit$rotation))
  signs <- replace(rep(1, ncol(full$rotation)), k, sign(colSums(full$rotation[, k] * fit$rotation)))
  full$rotation <- sweep(full$rotation, 2, signs, "*")
  full$x <- sweep(full$x, 2, signs, "*")
  full
}

expect_refusal <- function(object, pattern) {
  testthat::expect_error(object, pattern, class = "attenpca_input_error")
}

in_new_session <- function(code) {
  script <- tempfile(fileext = ".R")
  libraries <- sprintf(".libPaths(%s)", deparse1(.libPaths()))
  writeLines(c(libraries, "library(attenpca)", code), script)
  system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE, stderr = TRUE, timeout = 120)
}
