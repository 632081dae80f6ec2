"""What labels mean: how they are read, learnt, turned into answers and scored."""
