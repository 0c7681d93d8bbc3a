"""Files in and out: text, TOML, JSON, YAML and CSV, with no knowledge of fleets."""
