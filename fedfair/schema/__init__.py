"""What the sites agree before training: roles, groups, the split, bins and categories."""
