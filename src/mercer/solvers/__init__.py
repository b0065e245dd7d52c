"""Arrays and a Gram in, a frozen result out. Solvers know no estimator and no kernel."""
