"""Answers for people: terminal text, tables, plots and HTML pages."""
