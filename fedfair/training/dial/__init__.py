"""`reweight` for boosted trees, as a dial that is set after training.

Weighing a group's negatives more lowers each score by about that weight times the chance that a
negative like it is in the group. So beside the plain trees, a few small ones learn that chance for
each group: the dial's directions. The weights are then set from counts alone, for any target, on
scores that are out of fold.
"""
