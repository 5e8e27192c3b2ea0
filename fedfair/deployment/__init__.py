"""What a hub and its sites share: keys, the roster, masks and HTTP."""
