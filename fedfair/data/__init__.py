"""From a file to the rows that a site trains on."""
