"""/metrics: what a serving process counts, and what the learners have stored."""
