"""The plugin as a whole: its wiring, its lifecycle, its routes and its dashboard."""
