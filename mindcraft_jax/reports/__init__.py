"""Tables, figures and pages, about a corpus or a model."""
