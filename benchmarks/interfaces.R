# Times the R calls that interfaces.py lists in `folder`, and writes the seconds to `answer`.
library(attenpca)

seconds <- function(call) {
  once <- function() {
    start <- Sys.time()
    eval(call, globalenv())
    as.double(Sys.time() - start, units = "secs")
  }
  once()
  times <- once()
  while (sum(times) < 0.5 && length(times) < 200) times <- c(times, once())
  stats::median(times)
}

load_matrix <- function(file) {
  numbers <- readBin(file, "double", file.size(file) / 8)
  matrix(numbers[-(1:2)], numbers[1])
}

cases <- utils::read.delim(file.path(folder, "cases.tsv"), quote = "")
times <- numeric(nrow(cases))
for (index in seq_along(times)) {
  x <- load_matrix(file.path(folder, cases$data[index]))
  k <- cases$rank[index]
  suppressWarnings({
    eval(parse(text = cases$setup[index]))
    times[index] <- seconds(str2lang(cases$call[index]))
  })
}
writeBin(times, answer)
