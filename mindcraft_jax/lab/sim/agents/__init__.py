"""The players that can sit opposite anyone: a language model, and a script that reads free text."""
