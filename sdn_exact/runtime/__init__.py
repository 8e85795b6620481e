"""What every question needs around it: files, deadlines, workers and display hooks. It knows nothing of networks."""
