"""Tables and figures as a page, as files and as text."""
