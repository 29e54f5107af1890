"""Sorting quality on the simulated belt, in virtual time, scored by the simulator's truth."""
