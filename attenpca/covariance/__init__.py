"""The covariance under any weighting of the rows, and its attenuated and pooled forms."""
