"""Reviews: pauses in a training that compare each photo with the splats, to find the photos' own faults."""
