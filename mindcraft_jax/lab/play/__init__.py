"""The platform: a server and pages with which two people play, and leave a dataset."""
