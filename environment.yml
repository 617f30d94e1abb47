# R and its packages for `make test`. Python packages come from pyproject.toml.
name: attenpca
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - rpy2>=3.6
  - r-base=4.5
  - r-reticulate>=1.41
  - r-testthat
  - r-lintr
  - r-roxygen2
  - r-rmarkdown
  - r-knitr
  - r-remotes
  - r-matrix
  - r-bit64
  - r-data.table
  - r-tibble
  - r-broom
  - r-generics
  - r-ggplot2
  - r-factoextra
  - r-recipes
  - r-softimpute
  - r-boot
  - r-mice
  - r-psych
  - r-gparotation
  - r-factominer
  - r-ggfortify
  - r-pkgbuild
  - pandoc
