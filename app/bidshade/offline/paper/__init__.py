"""The experiments of the BayesMAB paper's section 4, on second-price logs."""
