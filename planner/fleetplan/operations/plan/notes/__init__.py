"""What a plan's figures do not show: the savings that are held back, and the room that it gives up."""
