"""What operators ask of a running service: look-ups, explanations, controls and reports."""
