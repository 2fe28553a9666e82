"""Pages, plots and tables: all that people look at."""
