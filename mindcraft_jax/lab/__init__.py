"""What stands apart from the paper's pipeline: the simulator, the study server, language models and teams."""
