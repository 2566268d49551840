"""Results for people: tables, plots, TensorBoard and the HTML report."""
