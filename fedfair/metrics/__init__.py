"""Arrays of counts in, figures out."""
