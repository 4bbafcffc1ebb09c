"""The settings of a run: how they are declared, read from files, and given to a model's parts."""
