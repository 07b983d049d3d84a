"""Finding the graphics cards, and testing each before its first use."""
