"""A client for language models behind an OpenAI-compatible server. Nothing here knows the game."""
