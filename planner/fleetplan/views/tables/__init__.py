"""Fleets and answers as rows, for notebooks, reports and spreadsheets."""
