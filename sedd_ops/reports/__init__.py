"""Pages, plots and summaries."""
