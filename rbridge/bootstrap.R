# The Python core is linked into this package. A checkout without symbolic links, as on Windows or
# from a zip archive, has a small file there instead, and gets a copy.
# pkgbuild and configure run this.
target <- file.path("inst", "python", "attenpca")
core <- file.path("..", "attenpca")
linked <- nzchar(Sys.readlink(target)) && dir.exists(target)
if (!isTRUE(linked) && file.exists(file.path(core, "entry.py"))) {
  unlink(target, recursive = TRUE)
  invisible(file.copy(core, dirname(target), recursive = TRUE))
}
if (!file.exists(file.path(target, "entry.py"))) {
  stop(
    "This copy of the package lacks its Python core. Install the R package pkgbuild and try ",
    "again, or run R CMD INSTALL rbridge in the whole repository.",
    call. = FALSE
  )
}
