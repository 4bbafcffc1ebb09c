"""Puts the questions to a language model behind an OpenAI-compatible server.

`interview.py`, `questionnaire.py`, `prompts.py`, `outcomes.py` and `migration.py` know the game. The other
modules work for any chat request.
"""
