library(testthat)
library(attenpca)

test_check("attenpca")
