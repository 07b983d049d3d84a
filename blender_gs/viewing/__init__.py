"""What a viewport draws, and when: coarsely while things move, and exactly at rest. Needs numpy alone."""
