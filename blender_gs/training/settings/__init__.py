"""What a training is asked to do: the recipe, its presets and schedule, and a run's own settings."""
