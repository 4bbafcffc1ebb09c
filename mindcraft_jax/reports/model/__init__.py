"""The report on a model: its scores, figures and game viewer."""
