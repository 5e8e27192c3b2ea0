"""SURE (Chakrabarti, KDD 2023): fairness for groups that nobody has named."""
