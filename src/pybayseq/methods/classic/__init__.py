"""What the methods that give p-values share."""
