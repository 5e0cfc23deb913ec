"""Races the CPU's methods against each other."""
