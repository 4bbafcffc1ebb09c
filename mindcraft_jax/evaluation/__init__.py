"""Using a trained checkpoint: scores, predictions and live inference."""
