"""Islands, found or ruled out without listing the regions."""
