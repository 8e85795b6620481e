"""What people look at: pictures, notebook displays, DataFrames and the offline page. Nothing here decides anything."""
