"""Corpus statistics, figures, and the HTML report with its game viewer."""
