"""The statistics of a corpus, as in sections 3.4 and 4 of the paper."""
