"""Record in the state that waves were carried out."""
