"""From files, as tools write them, to checked objects."""
