"""Files in and out, tables, dates and the generator."""
