"""Skipping that is earned: evidence, audit and the choice of cue."""
