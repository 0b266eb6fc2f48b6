"""Platform events in, platform calls out. An adapter knows no graph and no database."""
