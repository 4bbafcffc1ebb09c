"""The TFDS dataset: building it, reading it, and batching its views."""
