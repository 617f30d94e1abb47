test_that("set.seed governs", {
  curve <- function(seed) {
    set.seed(seed)
    fit_projector(attitude, 2)$path$loss
  }
  expect_identical(curve(1), curve(1))
  expect_false(identical(curve(1), curve(2)))
})

test_that("a saved fit predicts and bootstraps in a new session", {
  fit <- fit_projector(air, 2)
  file <- tempfile()
  saveRDS(list(fit = fit, boot = bootstrap_pca(fit, air, n_resamples = 20, seed = 1)), file)
  output <- in_new_session(c(
    sprintf("saved <- readRDS(%s)", deparse(file)),
    "again <- bootstrap_pca(saved$fit, airquality, n_resamples = 20, seed = 1)",
    "cat(all.equal(predict(saved$fit, airquality), saved$fit$x), all.equal(again, saved$boot))"
  ))
  expect_equal(output, "TRUE TRUE")
})

test_that("mclapply works after a first fit that used threads", {
  skip_on_os("windows")
  output <- in_new_session(c(
    "x <- matrix(rnorm(2e6), ncol = 20)",
    "fit <- function(...) fit_projector(x, 2, seed = 1)$rotation",
    "first <- fit()",
    "cat(all.equal(parallel::mclapply(1:2, fit, mc.cores = 2), list(first, first)))"
  ))
  expect_equal(output, "TRUE")
})

test_that("an interrupt stops a bootstrap, and the session goes on", {
  skip_on_os("windows")
  output <- in_new_session(c(
    "fit <- fit_projector(attitude, 2)",
    "system(sprintf('(sleep 1; kill -INT %d)', Sys.getpid()), wait = FALSE)",
    "stopped <- function(condition) 'stopped'",
    "cat(tryCatch(bootstrap_pca(fit, attitude, n_resamples = 1e6), interrupt = stopped), '')",
    "cat(all.equal(predict(fit, attitude), fit$x))"
  ))
  expect_equal(output[length(output)], "stopped TRUE")
})

test_that("a double matrix reaches Python without a copy", {
  x <- matrix(rnorm(1e6), 1000)
  peek <- reticulate::py_eval(
    "lambda sent: sent['values'].ctypes.data.__format__('x')"
  )
  sent <- attenpca:::to_wire(attenpca:::as_data(x))
  # A vector's data follows its header, within 64 bytes of its address.
  address <- as.numeric(gsub("[<>]", "", tracemem(x)))
  untracemem(x)
  expect_lt(abs(as.numeric(paste0("0x", peek(sent))) - address), 65)
})

test_that("R loads none of the heavy Python libraries", {
  output <- in_new_session(c(
    "invisible(gain_table(compare_pca(attitude, 1, repeats = 3)))",
    "loaded <- reticulate::py_eval('list(__import__(\"sys\").modules)')",
    "cat(c('numpy', 'polars', 'statsmodels', 'matplotlib', 'rpy2') %in% loaded)"
  ))
  expect_equal(output, "TRUE FALSE FALSE FALSE FALSE")
})

test_that("names keep their bytes in the C locale", {
  output <- in_new_session(c(
    "invisible(Sys.setlocale('LC_ALL', 'C'))",
    "x <- setNames(USArrests, c('Gr\\xc3\\xb6sse', '\\u4f53', 'c', 'd'))",
    "fit <- fit_projector(x, 2)",
    "cat(identical(names(fit$center), names(x)), all.equal(predict(fit, x[4:1]), fit$x), '')",
    "cat(identical(charToRaw(loadings_table(fit)$column[1]), charToRaw(names(x)[1])))"
  ))
  expect_equal(output, "TRUE TRUE TRUE")
})
