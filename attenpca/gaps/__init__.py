"""The model of the cells, from which every gap is filled."""
