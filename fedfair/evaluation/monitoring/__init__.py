"""What a model's rows looked like when it was made, and whether later rows still do."""
