"""Other packages, run as black boxes. The R ones need Rscript on the PATH."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse


def in_r(code, x, **environment):
    """Run R code on the matrix ``x``; it must end with a numeric vector, which is returned."""
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "x"), Path(folder, "answer")
        np.concatenate([x.shape, x.T.ravel()]).tofile(given)
        script = f"""
            files <- commandArgs(TRUE)
            numbers <- readBin(files[1], "double", file.size(files[1]) / 8)
            x <- matrix(numbers[-(1:2)], numbers[1])
            x[is.nan(x)] <- NA
            writeBin(as.double(local({{ {code} }})), files[2])
        """
        Path(folder, "run.R").write_text(script)
        command = ["Rscript", str(Path(folder, "run.R")), str(given), str(answer)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
        return np.fromfile(answer)


def has_r_package(name):
    return bool(in_r(f'requireNamespace("{name}", quietly = TRUE)', np.zeros((1, 1)))[0])


def soft_impute(x, rank, shares=(0.6, 0.4, 0.25, 0.15, 0.08, 0.04, 0.02, 0.005)):
    """Scores and loadings of the centred data, at penalties that are shares of the largest."""
    code = f"""
        suppressMessages(library(softImpute))
        set.seed(1)
        x <- as(sweep(x, 2, colMeans(x, na.rm = TRUE)), "Incomplete")
        top <- lambda0(x)
        unlist(lapply(c{shares} * top, function(penalty) {{
          fit <- suppressWarnings(softImpute(x, {rank}, penalty, type = "als", maxit = 300))
          factors <- rbind(as.matrix(fit$u) %*% diag(fit$d, length(fit$d)), as.matrix(fit$v))
          cbind(factors, matrix(0, nrow(factors), {rank} - ncol(factors)))
        }}))
    """
    stacked = in_r(code, x).reshape(len(shares), rank, -1).mT
    return [(factors[: len(x)], factors[len(x) :]) for factors in stacked]


def r_imputations(x, scale):
    """The completion and seconds of missMDA, missForest and softImpute.

    missMDA chooses its own rank, and softImpute's penalty is chosen on a tenth of the cells.
    """
    code = f"""
        invisible(lapply(c("missMDA", "missForest", "softImpute"), loadNamespace))
        set.seed(1)
        scale <- {"TRUE" if scale else "FALSE"}
        mda <- function() {{
          rank <- missMDA::estim_ncpPCA(x, scale = scale)$ncp
          filled <- missMDA::imputePCA(x, ncp = rank, scale = scale)
          if (is.list(filled)) filled$completeObs else filled
        }}
        forest <- function() {{
          missForest::missForest(as.data.frame(x), ntree = 40, num.threads = 1)$ximp
        }}
        soft <- function() {{
          z <- base::scale(x, scale = FALSE)
          fill <- function(z, penalty) {{
            fit <- softImpute::softImpute(z, min(dim(z)) - 1, penalty, type = "svd")
            softImpute::complete(z, fit)
          }}
          held <- sample(which(!is.na(z)), sum(!is.na(z)) %/% 10)
          penalties <- softImpute::lambda0(z) * 0.5 * 0.4^(0:6)
          errors <- sapply(penalties, function(l) sum((fill(replace(z, held, NA), l) - z)[held]^2))
          sweep(fill(z, penalties[which.min(errors)]), 2, attr(z, "scaled:center"), "+")
        }}
        unlist(lapply(list(mda, forest, soft), function(tool) {{
          start <- Sys.time()
          filled <- suppressWarnings(tool())
          c(as.double(Sys.time() - start, units = "secs"), t(as.matrix(filled)))
        }}))
    """
    runs = in_r(code, x, OPENBLAS_NUM_THREADS="1").reshape(3, -1)
    return [(run[1:].reshape(x.shape), run[0]) for run in runs]


def observed_coo(x):
    rows, columns = np.nonzero(~np.isnan(x))
    return sparse.coo_matrix((x[rows, columns], (rows, columns)), shape=x.shape)


def cmfrec_fit(entries, rank, penalty, iterations, **options):
    """The same model as ours, column means plus rank k, with threadpoolctl's cost left out."""
    import cmfrec

    settings = {"user_bias": False, "precompute_for_predictions": False} | options
    with mock.patch("threadpoolctl.threadpool_limits", lambda *_, **__: contextlib.nullcontext()):
        return cmfrec.CMF(k=rank, lambda_=penalty, niter=iterations, **settings).fit(entries)
